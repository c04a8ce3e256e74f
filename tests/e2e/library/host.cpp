// A host that takes the steps which its arguments name, and prints what each gives.

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "pyembed.h"

static std::atomic<bool> is_waiting;

static void show(int status, const char *text = "ok") {
    if (status == PYEMBED_OK) puts(text);
    else printf("%d: %s\n", status, pyembed_last_error());
    fflush(stdout);
}

static void call(const char *name, const char *data) {
    pyembed_bytes result = {(char *)"stale", 5};
    int status = pyembed_call(name, data, strlen(data), &result);
    if (status != PYEMBED_OK && (result.data || result.length)) abort();
    show(status, result.data);
    pyembed_free(&result);
    pyembed_free(&result);
}

static int prefix(void *context, const char *data, size_t length, pyembed_bytes *reply) {
    std::string text = (const char *)context + std::string(data, length);
    return pyembed_copy(reply, text.data(), text.size());
}

static int fail(void *, const char *data, size_t length, pyembed_bytes *reply) {
    pyembed_copy(reply, data, length);
    return 7;
}

static int call_back(void *, const char *data, size_t length, pyembed_bytes *reply) {
    return pyembed_call("app:echo", data, length, reply);
}

static int shut_down(void *, const char *, size_t, pyembed_bytes *) {
    show(pyembed_shut_down());
    return 0;
}

static int raise_error(void *, const char *, size_t, pyembed_bytes *) {
    throw std::runtime_error("thrown by the host");
}

// Returns only once `pyembed_shut_down` has begun to refuse other threads' calls.
static int await_shut_down(void *, const char *, size_t, pyembed_bytes *) {
    is_waiting = true;
    std::thread([] {
        while (pyembed_call("app:echo", "", 0, nullptr) == PYEMBED_OK) usleep(1000);
    }).join();
    return 0;
}

static int nap(void *, const char *, size_t, pyembed_bytes *) {
    return usleep(1000);
}

static void describe_process() {
    std::ifstream status("/proc/self/status");
    for (std::string line; std::getline(status, line);) {
        for (const char *name : {"SigBlk", "SigIgn", "SigCgt"}) {
            if (line.rfind(name, 0) == 0) puts(line.c_str());
        }
    }
    for (char **variable = environ; *variable; variable++) puts(*variable);
    printf("sees the bundle: %d\n", access("/__bundle__", F_OK) == 0);
    printf("has Python: %d\n", dlsym(RTLD_DEFAULT, "Py_IsInitialized") != nullptr);
}

static void crowd() {
    std::vector<std::thread> threads;
    for (int number = 0; number < 8; number++) {
        threads.emplace_back([number] {
            for (int round = 0; round < 200; round++) {
                std::string own = std::to_string(number * 1000 + round) + '\0' + "\xff";
                pyembed_bytes result;
                if (pyembed_call("app:through_host", own.data(), own.size(), &result)) abort();
                if (std::string(result.data, result.length) != own) abort();
                pyembed_free(&result);
                own = std::to_string(number);
                if (pyembed_call("app:fail", own.data(), own.size(), nullptr) != PYEMBED_EXCEPTION) abort();
                if (!strstr(pyembed_last_error(), ("ValueError: " + own).c_str())) abort();
            }
        });
    }
    for (std::thread &thread : threads) thread.join();
    show(PYEMBED_OK);
}

static void misuse() {
    char *none[] = {nullptr};
    show(pyembed_start(-1, none, 0));
    show(pyembed_start(1, none, 0));
    show(pyembed_start(0, nullptr, 1 << 20));
    show(pyembed_call(nullptr, "", 0, nullptr));
    show(pyembed_call("app:echo", nullptr, 1, nullptr));
    show(pyembed_call("app:echo", "", (size_t)-1, nullptr));
    show(pyembed_register("absent", nullptr, nullptr));
    show(pyembed_register("a.b", fail, nullptr));
    show(pyembed_register("fail", fail, nullptr));
    show(pyembed_copy(nullptr, "", 0));
    pyembed_free(nullptr);
}

// Returns the words that follow the step.
static char **take_step(char **words) {
    std::string step = *words++;
    char *arguments[] = {(char *)"app", (char *)"one"};
    if (step == "start") {
        show(pyembed_start(2, arguments, 0));
    } else if (step == "start-with") {
        show(pyembed_start(0, nullptr, atoi(*words++)));
    } else if (step == "call") {
        call(words[0], words[1]);
        words += 2;
    } else if (step == "register") {
        show(pyembed_register(*words++, prefix, (void *)"late "));
    } else if (step == "run") {
        int exit_status = -1, status = pyembed_run_app(&exit_status);
        show(status, std::to_string(exit_status).c_str());
    } else if (step == "stop") {
        show(pyembed_shut_down());
    } else if (step == "stop-at-exit") {
        atexit([] { show(pyembed_shut_down()), show(pyembed_shut_down()); });
    } else if (step == "stop-during-call") {
        std::thread caller(call, "app:outlast", "");
        while (!is_waiting) usleep(1000);
        int status = pyembed_shut_down();
        caller.join();
        show(status);
    } else if (step == "on-thread") {
        std::thread([&] { words = take_step(words); }).join();
    } else if (step == "twice") {
        take_step(words);
        words = take_step(words);
    } else if (step == "catching") {
        try {
            words = take_step(words);
        } catch (...) {
            exit(0);
        }
    } else if (step == "setenv") {
        setenv(*words++, "from the host", 1);
    } else if (step == "sleep") {
        usleep(100000);
    } else if (step == "process") {
        describe_process();
    } else if (step == "crowd") {
        crowd();
    } else if (step == "misuse") {
        misuse();
    } else {
        abort();
    }
    return words;
}

extern "C" int take_steps(char **words) {
    pyembed_register("prefix", prefix, (void *)"host says ");
    pyembed_register("fail", fail, nullptr);
    pyembed_register("call_back", call_back, nullptr);
    pyembed_register("shut_down", shut_down, nullptr);
    pyembed_register("throw", raise_error, nullptr);
    pyembed_register("await_shut_down", await_shut_down, nullptr);
    pyembed_register("nap", nap, nullptr);
    while (*words) words = take_step(words);
    return 0;
}

int main(int, char **arguments) {
    return take_steps(arguments + 1);
}
