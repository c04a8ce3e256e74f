/* Opens the library as a plug-in would, by a path that stops leading there, and then `host.cpp`. */

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

int main(int count, char **arguments) {
    void *host = dlopen("./libapp.so", RTLD_NOW | RTLD_LOCAL) ? dlopen("./host.so", RTLD_NOW | RTLD_LOCAL) : NULL;
    if (!host || chdir("/")) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    int (*take_steps)(char **) = dlsym(host, "take_steps");
    return take_steps(arguments + 1);
}
