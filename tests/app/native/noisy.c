// An extension module whose objects and exit hook say when they end. The stable ABI needs no headers.
#include <stdio.h>

#ifdef FREE_THREADED
typedef struct { long owner; int flags; unsigned references; long shared_references; void *type; } Object;
#define STATIC_OBJECT {.references = -1}
#else
typedef struct { long references; void *type; } Object;
#define STATIC_OBJECT {.references = 1}
#endif
typedef struct { const char *name; void *function; long flags; const char *doc; } Method;
typedef struct { int slot; void *function; } Slot;
typedef struct { const char *name; int size, item_size; unsigned flags; Slot *slots; } TypeSpec;
typedef struct {
    Object head;
    void *base[3];
    const char *name, *doc;
    long size;
    Method *methods;
    void *slots, *traverse, *clear, *free;
} ModuleDefinition;

enum { NO_ARGUMENTS = 4, DEALLOCATE = 52 };

Object *PyType_FromSpec(TypeSpec *), *PyType_GenericAlloc(Object *, long), *PyModuleDef_Init(ModuleDefinition *);
int Py_AtExit(void (*)(void));

static void deallocate(Object *self) { puts("deallocated"); }
static void at_exit(void) { puts("exit hook"); }

static Object *make(Object *module, Object *unused) {
    static Slot slots[] = {{DEALLOCATE, deallocate}, {0}};
    static TypeSpec spec = {"noisy.Thing", sizeof(Object), 0, 0, slots};
    Py_AtExit(at_exit);
    return PyType_GenericAlloc(PyType_FromSpec(&spec), 0);
}

Object *PyInit_noisy(void) {
    static Method methods[] = {{"make", make, NO_ARGUMENTS}, {0}};
    static ModuleDefinition definition = {.head = STATIC_OBJECT, .name = "noisy", .methods = methods};
    return PyModuleDef_Init(&definition);
}
