/* host FUNCTION COUNT: starts Python, calls the function once and then COUNT times, and shuts down.
 * It prints the result, and on standard error the nanoseconds of CPU time for each of those calls. */

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "pyembed.h"

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(int argc, char **argv) {
    static const char data[] = "a <short> message";
    pyembed_bytes result;
    if (argc != 3 || pyembed_start(1, argv, 0) || pyembed_call(argv[1], data, sizeof data - 1, &result)) return 1;
    puts(result.data);
    pyembed_free(&result);

    long count = atol(argv[2]);
    double started = now();
    for (long done = 0; done < count; done++) {
        if (pyembed_call(argv[1], data, sizeof data - 1, &result)) return 1;
        pyembed_free(&result);
    }
    if (count) fprintf(stderr, "%f\n", (now() - started) / count);
    return pyembed_shut_down();
}
