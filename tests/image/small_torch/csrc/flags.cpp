extern "C" const char* arch_flags() { return ARCH_FLAGS; }
