/* A library that the extension module needs. Its work is in functions that it does not export. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void inner_wait(void) {
    char byte;
    write(1, "waiting\n", 8);
    read(0, &byte, 1);
}

static void inner_spin(void) {
    for (volatile int count = 0; count < 3000000; count++) {}
}

static void inner_crash(void) { *(volatile int *)0 = 1; }

static void inner_allocate(void) { free(malloc(12345678)); }

void inner_run(const char *work) {
    if (!strcmp(work, "wait")) inner_wait();
    if (!strcmp(work, "spin")) inner_spin();
    if (!strcmp(work, "crash")) inner_crash();
    if (!strcmp(work, "allocate")) inner_allocate();
}
