/* A stand-in for libnvidia-ml.so.1, so that the real pynvml can be tested without a GPU.
 *
 * Every call reads the file named by FAKE_NVML, which tests/lab/nvml.py writes. Each line is "DEVICE KEY VALUE",
 * with device 0 for the system. A missing key is NOT_SUPPORTED, and the value "!15" is the error 15.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { SUCCESS = 0, INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, NOT_FOUND = 6, INSUFFICIENT_SIZE = 7, NO_LIBRARY = 12 };
enum { SYSTEM = 0, LINE = 4096, MAX_NUMBERS = 256 };

typedef uintptr_t device;
typedef unsigned long long u64;
typedef struct { u64 total, free, used; } memory;
typedef struct { unsigned version; u64 total, reserved, free, used; } memory_v2;
typedef struct { char legacy_id[16]; unsigned domain, bus, slot, device_id, subsystem_id; char id[32]; } pci_info;
typedef struct { unsigned pid; u64 used; unsigned gpu_instance, compute_instance; } process;
typedef struct { unsigned version, sensor, degrees; } temperature;

static int text(device d, const char *key, char *out, unsigned size) {
    const char *path = getenv("FAKE_NVML");
    FILE *file = path ? fopen(path, "re") : NULL;
    if (!file) return NO_LIBRARY;
    char start[160], line[LINE];
    int length = snprintf(start, sizeof start, "%lu %s ", (unsigned long)d, key), status = NOT_SUPPORTED;
    while (status == NOT_SUPPORTED && fgets(line, sizeof line, file)) {
        if (strncmp(line, start, length)) continue;
        line[strcspn(line, "\n")] = 0;
        status = line[length] == '!' ? atoi(line + length + 1) : SUCCESS;
        if (!status) snprintf(out, size, "%s", line + length);
    }
    fclose(file);
    return status;
}

typedef struct { int status; unsigned count; u64 at[MAX_NUMBERS]; } list;

static list numbers(device d, const char *key) {
    char value[LINE] = "", *rest;
    list found = {.status = text(d, key, value, sizeof value)};
    for (char *word = strtok_r(value, " ", &rest); word && found.count < MAX_NUMBERS; word = strtok_r(NULL, " ", &rest))
        found.at[found.count++] = strtoull(word, NULL, 10);
    return found;
}

static int pair(device d, const char *key, unsigned *first, unsigned *second) {
    list found = numbers(d, key);
    *first = found.at[0];
    if (second) *second = found.at[1];
    return found.status;
}

static int handle(device owner, const char *key, device *out, int if_missing) {
    list found = numbers(owner, key);
    *out = found.at[0];
    return found.status == NOT_SUPPORTED ? if_missing : found.status;
}

#define KEY(...) ({ snprintf(key, sizeof key, __VA_ARGS__); key; })
#define TEXT(name, key) int name(device d, char *out, unsigned size) { return text(d, key, out, size); }
#define NUMBER(name, key) int name(device d, unsigned *out) { return pair(d, key, out, NULL); }
#define PAIR(name, key) int name(device d, unsigned *a, unsigned *b) { return pair(d, key, a, b); }

static _Thread_local char key[128];

int nvmlInitWithFlags(unsigned flags) { return numbers(SYSTEM, "init").status; }
int nvmlInit_v2(void) { return nvmlInitWithFlags(0); }
int nvmlInit(void) { return nvmlInitWithFlags(0); }
int nvmlShutdown(void) { return SUCCESS; }
const char *nvmlErrorString(int code) { return "Unknown Error"; }

int nvmlSystemGetDriverVersion(char *out, unsigned size) { return text(SYSTEM, "driver", out, size); }
int nvmlSystemGetCudaDriverVersion(unsigned *out) { return pair(SYSTEM, "cuda", out, NULL); }
int nvmlSystemGetCudaDriverVersion_v2(unsigned *out) { return pair(SYSTEM, "cuda", out, NULL); }
int nvmlSystemGetProcessName(unsigned pid, char *out, unsigned size) { return text(SYSTEM, KEY("pid%u", pid), out, size); }

int nvmlDeviceGetCount_v2(unsigned *out) { return pair(SYSTEM, "count", out, NULL); }
int nvmlDeviceGetHandleByIndex_v2(unsigned i, device *out) { return handle(SYSTEM, KEY("gpu%u", i), out, INVALID_ARGUMENT); }
int nvmlDeviceGetHandleByUUID(const char *uuid, device *out) { return handle(SYSTEM, uuid, out, NOT_FOUND); }
int nvmlDeviceGetMigDeviceHandleByIndex(device d, unsigned i, device *out) { return handle(d, KEY("mig%u", i), out, NOT_FOUND); }
int nvmlDeviceGetDeviceHandleFromMigDeviceHandle(device d, device *out) { return handle(d, "parent", out, NOT_SUPPORTED); }

TEXT(nvmlDeviceGetUUID, "uuid")
TEXT(nvmlDeviceGetName, "name")
NUMBER(nvmlDeviceGetIndex, "index")
NUMBER(nvmlDeviceGetMinorNumber, "minor")
NUMBER(nvmlDeviceGetComputeMode, "compute_mode")
NUMBER(nvmlDeviceGetPersistenceMode, "persistence_mode")
NUMBER(nvmlDeviceGetMaxMigDeviceCount, "mig_slots")
NUMBER(nvmlDeviceGetGpuInstanceId, "gpu_instance")
NUMBER(nvmlDeviceGetComputeInstanceId, "compute_instance")
NUMBER(nvmlDeviceGetEnforcedPowerLimit, "power_limit")
NUMBER(nvmlDeviceGetPowerManagementLimit, "power_limit")
PAIR(nvmlDeviceGetCudaComputeCapability, "arch")
PAIR(nvmlDeviceGetMigMode, "mig_mode")

int nvmlDeviceGetUtilizationRates(device d, unsigned *out) { return pair(d, "load", out, out + 1); }
int nvmlDeviceGetTemperature(device d, int sensor, unsigned *out) { return pair(d, "temperature", out, NULL); }
int nvmlDeviceGetTemperatureV(device d, temperature *out) { return pair(d, "temperature", &out->degrees, NULL); }
int nvmlDeviceGetPciInfo_v3(device d, pci_info *out) { return text(d, "pci", out->id, sizeof out->id); }

int nvmlDeviceGetMemoryInfo(device d, memory *out) {
    list bytes = numbers(d, "memory");
    *out = (memory){bytes.at[0], bytes.at[0] - bytes.at[1], bytes.at[1]};
    return bytes.status;
}

int nvmlDeviceGetMemoryInfo_v2(device d, memory_v2 *out) {
    list bytes = numbers(d, "memory");
    *out = (memory_v2){out->version, bytes.at[0], 0, bytes.at[0] - bytes.at[1], bytes.at[1]};
    return bytes.status;
}

static int processes(device d, const char *kind, unsigned *count, process *out) {
    list found = numbers(d, kind); /* pid, bytes, pid, bytes... */
    unsigned room = *count;
    *count = found.count / 2;
    if (found.status) return found.status;
    if (room < *count) return INSUFFICIENT_SIZE;
    for (unsigned i = 0; i < *count; i++) out[i] = (process){found.at[2 * i], found.at[2 * i + 1], ~0u, ~0u};
    return SUCCESS;
}

int nvmlDeviceGetComputeRunningProcesses_v3(device d, unsigned *n, process *out) { return processes(d, "processes", n, out); }
int nvmlDeviceGetGraphicsRunningProcesses_v3(device d, unsigned *n, process *out) { return processes(d, "graphics", n, out); }

/* The power curve is a list of steps (microseconds, milliwatts) that repeats from the time "epoch". */
static int follow_curve(device d, const char *curve_key, unsigned *milliwatts, u64 *millijoules) {
    list curve = numbers(d, curve_key);
    if (curve.status) return curve.status;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    u64 elapsed = now.tv_sec * 1000000ull + now.tv_nsec / 1000 - numbers(SYSTEM, "epoch").at[0];
    u64 period = 0, nanojoules = 0;
    for (unsigned i = 0; i < curve.count; i += 2) period += curve.at[i], nanojoules += curve.at[i] * curve.at[i + 1];
    nanojoules *= elapsed / period;
    elapsed %= period;
    unsigned step = 0;
    for (; elapsed >= curve.at[step]; step += 2) elapsed -= curve.at[step], nanojoules += curve.at[step] * curve.at[step + 1];
    *milliwatts = curve.at[step + 1];
    *millijoules = (nanojoules + elapsed * *milliwatts) / 1000000;
    return SUCCESS;
}

int nvmlDeviceGetPowerUsage(device d, unsigned *out) { return follow_curve(d, "power", out, &(u64){0}); }
int nvmlDeviceGetTotalEnergyConsumption(device d, u64 *out) { return follow_curve(d, "energy", &(unsigned){0}, out); }
