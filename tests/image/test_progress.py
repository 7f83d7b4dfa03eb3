from gpuimg.image.build.progress import Progress

COMPILE = "#9 [torch-build 3/4] RUN --mount=type=cache,target=/ccache rm -rf build && compile --gb-per-job 3 -- python"


def followed(*lines):
    progress = Progress()
    for line in lines:
        now, text = line if isinstance(line, tuple) else (0, line)
        progress.feed(text, now)
    return progress


def test_time_left_comes_from_the_recent_pace():
    from_cache = [(done / 100, f"#9 1.0 [{done}/2000] a.o") for done in range(1, 1001)]
    compiled = [(10 + 6 * done, f"#9 1.0 [{1000 + done}/2000] b.o") for done in range(1, 51)]
    status = followed(COMPILE, *from_cache, *compiled).status
    assert str(status) == "[torch-build 3/4] compile 1050/2000, about 1 h 35 min left"


def test_cached_steps_pass_in_silence():
    assert followed(COMPILE, "#9 CACHED").status is None


def test_the_failed_step_is_told_from_those_that_ran_beside_it():
    progress = followed(
        COMPILE,
        "#9 1.0 -- Looking for x - error: not found",
        "#5 [stage-4 2/9] RUN apt-get update",
        "#9 2.0 FAILED: a.o",
        "#9 2.0 g++ -Werror: a.cpp",
        "#5 2.1 E: not this one",
        "#9 2.0 a.cpp:3:1: error: the first",
        "#9 2.0     3 | int a",
        "#9 2.0 a.cpp:4:1: error: an echo",
        '#9 ERROR: process "/bin/sh" did not complete successfully: exit code: 1',
        "#5 CANCELED",
        "ERROR: failed to build",
    )
    assert progress.failed_step == "[torch-build 3/4] compile"
    assert progress.first_error() == ["a.cpp:3:1: error: the first", "    3 | int a"]


def test_podmans_steps_are_followed_too():
    progress = followed(
        "[2/4] STEP 3/5: RUN compile --gb-per-job 3 -- x", "[1/4] a.o", "compile: 1 of 4 files came from the cache"
    )
    assert (str(progress.status), progress.cache_hits, progress.compiled) == ("[3/5] compile 1/4", 1, 3)
