// Native code of the app's, which reads bundled files: in a constructor, and through libstdc++.

#include <cstdio>
#include <fstream>
#include <string>

static char at_load[64];

__attribute__((constructor)) static void read_at_load() {
    if (FILE *file = fopen("/__bundle__/app/data.txt", "r")) {
        fscanf(file, "%63[^\n]", at_load);
        fclose(file);
    }
}

extern "C" const char *read_both(const char *path) {
    static std::string text;
    std::getline(std::ifstream(path), text);
    return (text += std::string(", ") + at_load).c_str();
}
