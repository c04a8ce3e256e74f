/* The libraries of the loader's tests. `build.sh` compiles this once for each, with its macro defined. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#if BASIC
static int seven(void) { return 7; }
static void *choose(void) { return seven; }
int chosen(void) __attribute__((ifunc("choose")));
static int was_constructed;
__attribute__((constructor)) static void construct(void) { was_constructed = chosen(); }
int constructed(void) { return was_constructed; }
int call_chosen(void) { return chosen() + 1; }

volatile char initialised[100] = {1}, zeroed[10000];
int sum_of_zeroed(void) {
    int sum = 0;
    for (int index = 0; index < 10000; index++) sum += zeroed[index];
    return sum;
}

const char *own_path(void) {
    Dl_info info;
    return dladdr(seven, &info) ? info.dli_fname : "";
}
const char *own_origin(void) {
    static char origin[4096];
    dlinfo(dlopen(own_path(), RTLD_NOW | RTLD_NOLOAD), RTLD_DI_ORIGIN, origin);
    return origin;
}
void *open_library(const char *path) { return dlopen(path, RTLD_NOW); }
int fork_quietly(void) { return fork(); }
int first_byte(const char *path) {
    char byte = 0;
    return read(open(path, O_RDONLY), &byte, 1) == 1 ? byte : -1;
}

#elif TLS
static __thread int ticks = 10;
int tick(void) { return ++ticks; }

#elif COUNTER
static int counted;
int count(void) { return ++counted; }

#elif EAGER
static int total;
static void *add(void *unused) { return total += 100, unused; }
__attribute__((constructor)) static void construct(void) {
    pthread_t thread;
    total += ((int (*)(void))dlsym(dlopen("counter-2.so", RTLD_NOW), "count"))();
    total += ((int (*)(void))dlsym(dlopen("$ORIGIN/counter-2.so", RTLD_NOW), "count"))();
    pthread_create(&thread, 0, add, 0);
    pthread_join(thread, 0);
}
int results(void) { return total; }

#elif BLOCKING
__attribute__((constructor)) static void construct(void) {
    char byte = 0;
    if (write(atoi(getenv("WAITING")), &byte, 1) != 1 || read(atoi(getenv("RELEASE")), &byte, 1) != 1) abort();
}

#elif CYCLE_A
int pong(int);
int ping(int left) { return left ? 1 + pong(left - 1) : 0; }

#elif CYCLE_B
int ping(int);
int pong(int left) { return left ? 10 + ping(left - 1) : 0; }

#elif USER
int count(void);
int use_version(void) { return count(); }

#elif PROGRAM
int main(void) { return puts("a native program") < 0; }
#endif
