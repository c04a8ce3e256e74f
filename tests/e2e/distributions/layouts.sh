# Makes one library and one program in each layout that linkers and post-link tools produce. Run it in an empty directory.
set -eu
cat >base.c <<'END'
int base(void) { return 40; }
END
cat >answer.c <<'END'
#include <stdlib.h>
int base(void);
static char zeros[100000];
static __thread int one = 1;
static const char *volatile digits[] = {"0", "1"};
int answer(void) { zeros[99999] += one++; return base() + atoi(digits[1]) + zeros[0] + zeros[99999]; }
int main(void) { return answer() != 42; }
END
echo 'BASE_1 { global: base; };' >versions
bolt() {
    /usr/lib/llvm-19/bin/llvm-bolt "$1" -o "$1.bolt" >/dev/null 2>&1
    mv "$1.bolt" "$1"
}
long=$(printf '/absent%.0s' $(seq 1000))
mkdir lib made

# BOLT moves its program headers far from the start.
cc -shared -fPIC base.c -Wl,--version-script=versions,-soname,libbase.so,--emit-relocs -o lib/libbase.so
bolt lib/libbase.so

# Takes a name, the linker's options, and the commands that then change "$file".
make() {
    for kind in -shared -pie -no-pie; do
        file=made/$1$kind
        # shellcheck disable=SC2086
        cc -g -fPIC $kind answer.c -Llib -lbase $2 -o "$file"
        eval "${3:-}"
    done
}
rpath='patchelf --force-rpath --set-rpath "\$ORIGIN/../lib:$long" "$file"'
# llvm-strip ruins a position-independent file that BOLT or patchelf has changed: `ld.so` refuses it too.
stripped=$rpath'; [ $kind != -no-pie ] || llvm-strip --strip-debug "$file"'
make bfd ''
make old-bfd -Wl,-z,noseparate-code,-z,max-page-size=0x200000,--hash-style=sysv
make packed -Wl,-z,pack-relative-relocs
make gold -fuse-ld=gold
make lld -fuse-ld=lld
make lld-rodynamic '-fuse-ld=lld -Wl,-z,rodynamic,--no-rosegment'
make strip '' 'strip "$file"'
make no-sections -fuse-ld=lld 'llvm-strip --strip-sections "$file"'
make patchelf '' "$rpath"
make patchelf-lld -fuse-ld=lld "$rpath"
make patchelf-twice '' "$rpath"'; patchelf --add-needed libm.so.6 "$file"'
make patchelf-strip '' "$stripped"
make bolt -Wl,--emit-relocs 'bolt "$file"'
make bolt-patchelf-strip -Wl,--emit-relocs 'bolt "$file"; '"$stripped"
