#!/usr/bin/env bash
# Builds CPython with the traits of python-build-standalone, for the tests that cannot download the real one.
#
# Prints the directory that holds `install_only.tar.gz` and `full.tar.zst`. They take minutes to build, so they are
# kept with the other test tools, and only what has changed is done again.
# Needs Debian 12 with the packages that docs/contributing.md lists.
set -euo pipefail
here=$(dirname "$(realpath "$0")")
top=${XDG_CACHE_HOME:-$HOME/.cache}/packager-test-tools/replica
mkdir -p "$top"
cd "$top"
version=3.13
system=/usr/lib/x86_64-linux-gnu
bolt=/usr/lib/llvm-19/bin
unset PYTHONHOME PYTHONPATH

# Debian 12 has only 3.11, so this asks the machine's own mirror for the next release's source.
fetch_source() {
    rm -rf apt source
    mkdir -p apt/lists/partial apt/parts source
    cd apt
    # shellcheck disable=SC2016
    mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
    echo "deb-src [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror trixie main" >sources.list
    private=(-qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o "Dir::Etc::SourceParts=$PWD/parts"
        -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD")
    apt-get "${private[@]}" update
    apt-get "${private[@]}" source --download-only "python$version"
    tar -xf python*.orig.tar.xz -C ../source --strip-components=1
    rm -rf "$top/apt"
}

# A fixed-address executable with its modules and their libraries linked in. PGO and LTO would only cost time.
compile() {
    rm -rf static objects
    mkdir static objects
    for name in bz2 crypto ffi lzma ncursesw panelw readline sqlite3 ssl tinfo uuid z; do
        cp "$system/lib$name.a" static
    done
    cd objects
    ../source/configure --quiet --prefix=/install --without-ensurepip --disable-test-modules \
        --without-system-libmpdec --enable-loadable-sqlite-extensions \
        MODULE_BUILDTYPE=static CC=clang CXX=clang++ OPT='-DNDEBUG -O1 -gline-tables-only -gdwarf-4' CFLAGS=-fPIC \
        LDFLAGS="-L$top/static -Wl,--exclude-libs,ALL -Wl,-z,now" LDFLAGS_NODIST='-Wl,--emit-relocs' \
        LINKCC='clang -no-pie' LIBS=-lm LIBREADLINE_LIBS='-lreadline -ltinfo' \
        py_cv_module__dbm=n/a py_cv_module__gdbm=n/a
    # As in the original, Tk alone stays outside the executable.
    { echo '*shared*'; grep '^_tkinter ' Modules/Setup.stdlib; } >Modules/Setup.local
    sed -i '/^_tkinter /d' Modules/Setup.stdlib
    make --silent Makefile
    make --silent -j "$(nproc)"
}

# BOLT moves the code that a profile shows to be hot into a new segment.
optimise() {
    cd objects
    rm -f profile.fdata
    "$bolt/llvm-bolt" python -o python.instrumented -instrument -instrumentation-file="$PWD/profile.fdata" \
        -funcs='_?Py.*'
    ./python.instrumented -c 'import argparse, json; print(len(json.dumps(list(range(100000)))))'
    "$bolt/llvm-bolt" python -o python.bolt -data=profile.fdata -update-debug-sections \
        -skip-funcs='_PyEval_EvalFrameDefault,sre_ucs._match/1' \
        -reorder-blocks=ext-tsp -reorder-functions=cdsort -split-functions -split-eh
    rm python.instrumented
}

pack() {
    rm -rf python stripped
    make --silent -C objects install DESTDIR="$top/python" COMPILEALL_OPTS='-x .' >/dev/null
    prefix=$top/python/install
    cp objects/python.bolt "$prefix/bin/python$version"
    # shellcheck disable=SC2016
    patchelf --force-rpath --set-rpath '$ORIGIN/../lib' "$prefix/bin/python$version"
    ln -s "python$version" "$prefix/bin/python"
    cp -L "$system"/lib{tcl,tk}8.6.so "$prefix/lib"
    cp -rL /usr/share/tcltk/{tcl,tk}8.6 "$prefix/lib"
    cp -rL /lib/terminfo "$prefix/share"
    "$prefix/bin/python3" "$here/describe.py" "$top"
    find python -name __pycache__ -prune -exec rm -r {} +
    rm -r "$prefix/lib/python$version/test" 2>/dev/null || true
    tar --zstd -cf full.tar.zst python

    mkdir stripped
    mv "$prefix" stripped/python
    find stripped -name 'libpython*.a' -delete
    find stripped -type f \( -name '*.so' -o -name "python$version" \) -exec llvm-strip --strip-debug {} +
    tar -C stripped -czf install_only.tar.gz python
    rm -rf python stripped
}

# A step runs again when its own text or that of an earlier step has changed.
trap 'tail -n 30 "$step.log" >&2' ERR
recipe=
for step in fetch_source compile optimise pack; do
    recipe+=$(declare -f "$step")
    if [[ $step = pack ]]; then recipe+=$(<"$here/describe.py"); fi
    if [[ ! -f $step.done || $(<"$step.done") != "$recipe" ]]; then
        rm -f "$step.done"
        ("$step") >"$step.log" 2>&1
        echo "$recipe" >"$step.done"
    fi
done
echo "$top"
