#!/bin/sh
# Compiles the loader's test libraries into the current directory. An argument such as `aarch64-linux-gnu-`
# chooses a cross compiler.
set -eu
cc=cc cxx=c++
[ -z "${1:-}" ] || cc=${1}gcc cxx=${1}g++
options='-O1 -shared -fPIC -L. -Wl,--no-as-needed -Wl,-rpath,$ORIGIN'
library() {
    name=$1 macro=$2
    shift 2
    $cc $options -D"$macro" libraries.c -o "$name.so" "$@"
}

library basic BASIC -ldl
for model in global-dynamic local-dynamic initial-exec; do library "tls-$model" TLS -ftls-model=$model; done
case $($cc -dumpmachine) in aarch64*) dialect=desc ;; *) dialect=gnu2 ;; esac
library tls-descriptor TLS -mtls-dialect=$dialect
library counter-0 COUNTER
for number in $(seq 599); do cp counter-0.so "counter-$number.so"; done
library wide NOTHING $(seq -f '-l:counter-%g.so' 200)
library eager EAGER -ldl -lpthread
library blocking BLOCKING
library cycle-b CYCLE_B
library cycle-a CYCLE_A -l:cycle-b.so
library cycle-b CYCLE_B -l:cycle-a.so
echo 'COUNTER_2 { global: count; };' > versions
library versioned COUNTER -Wl,--version-script=versions -Wl,--hash-style=sysv
library versioned-user USER -l:versioned.so
library undefined USER
for needed in libabsent.so.1 libpython3.99.so.1.0; do library "$needed" NOTHING -Wl,-soname,$needed; done
library needs-absent COUNTER -l:libabsent.so.1.so
library needs-python COUNTER -l:libpython3.99.so.1.0.so
rm libabsent* libpython*
seq 100 > not-elf.so
$cxx $options -DTHROWER exceptions.cpp -o thrower.so
$cxx $options exceptions.cpp -o catcher.so -l:thrower.so
$cc -O1 -shared -fPIC noisy.c -o noisy.so
$cc -O1 -shared -fPIC -DFREE_THREADED noisy.c -o noisy-t.so
$cc -DPROGRAM libraries.c -o program
