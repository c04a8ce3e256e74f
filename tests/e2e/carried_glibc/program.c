/* A bundled program. It says whether the kernel started it, or `ld.so`. */
#include <math.h>
#include <stdio.h>
#include <sys/auxv.h>

int main(int count, char **arguments) {
    const char *starter = getauxval(AT_BASE) ? "kernel" : "ld.so";
    printf("%s %s %g %s\n", arguments[0], arguments[1], cbrt(4 * count), starter);
}
