/* Calls Python functions, lets Python call back, and runs the app's entry point. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "pyembed.h"

static void check(int status) {
    if (status != PYEMBED_OK) {
        fprintf(stderr, "%s\n", pyembed_last_error());
        exit(1);
    }
}

/* Python calls this as `pyembed_host.next_visitor()`. */
static int next_visitor(void *context, const char *data, size_t length, pyembed_bytes *reply) {
    (void)data, (void)length;
    int *visitors = context;
    char text[16];
    return pyembed_copy(reply, text, snprintf(text, sizeof text, "%d", ++*visitors));
}

static void greet(const char *name) {
    pyembed_bytes page;
    if (pyembed_call("report:greet", name, strlen(name), &page) == PYEMBED_OK) {
        puts(page.data);
        pyembed_free(&page);
    } else {
        /* The error is a whole traceback, whose last line names the exception. */
        const char *error = pyembed_last_error(), *last_line = strrchr(error, '\n');
        printf("Refused: %s\n", last_line ? last_line + 1 : error);
    }
}

int main(void) {
    int visitors = 0, exit_status;
    char *arguments[] = {"report", "--summary"};
    check(pyembed_register("next_visitor", next_visitor, &visitors));
    check(pyembed_start(2, arguments, 0));

    greet("Ada");
    greet("<script>");
    greet("");

    /* C and Python each buffer their own output. */
    fflush(stdout);
    check(pyembed_run_app(&exit_status));
    printf("The app returned %d after %d visitors\n", exit_status, visitors);
    check(pyembed_shut_down());
    return 0;
}
