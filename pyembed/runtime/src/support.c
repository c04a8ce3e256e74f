/* What the runtime would otherwise take from libgcc_s and from the static part of glibc. */

/* The runtime aborts on a panic, so it never unwinds. Zero means "no handler here" and "no more frames". */
#define NOTHING(name) long name(void) { return 0; }
NOTHING(_Unwind_Backtrace)
NOTHING(_Unwind_DeleteException)
NOTHING(_Unwind_FindEnclosingFunction)
NOTHING(_Unwind_GetCFA)
NOTHING(_Unwind_GetDataRelBase)
NOTHING(_Unwind_GetIP)
NOTHING(_Unwind_GetIPInfo)
NOTHING(_Unwind_GetLanguageSpecificData)
NOTHING(_Unwind_GetRegionStart)
NOTHING(_Unwind_GetTextRelBase)
NOTHING(_Unwind_RaiseException)
NOTHING(_Unwind_Resume)
NOTHING(_Unwind_SetGR)
NOTHING(_Unwind_SetIP)

typedef void handler(void);
extern int __register_atfork(handler *prepare, handler *parent, handler *child, void *library);

int pthread_atfork(handler *prepare, handler *parent, handler *child) {
    return __register_atfork(prepare, parent, child, 0);
}
