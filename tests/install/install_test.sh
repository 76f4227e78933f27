#!/bin/bash
# usage: install_test.sh SOURCE_FOLDER BUILD_FOLDER LIBDIR
set -euxo pipefail
source=$1 build=$2 libdir=$3
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

cmake --install "$build" --prefix "$scratch/first"
mv first moved
cp -r "$source/examples" examples
prefix=$scratch/moved
hetccl=$prefix/bin/hetccl

# expect COUNT TEXT COMMAND...: the command succeeds, and so many of its lines hold the text.
expect() {
  local output
  output=$("${@:3}")
  [ "$(grep -cF "$2" <<<"$output")" = "$1" ]
}

# Nothing leads back: no text file, and no search path of a program or a library.
{
  grep -rI '' "$prefix"
  find "$prefix" -type f \( -name '*.so*' -o -path '*/bin/*' \) -exec readelf --dynamic {} +
} >paths
if grep -F -e "$source/" -e "$build/" -e "$scratch/first" paths; then exit 1; fi

expect 1 "$prefix/" ldd "$hetccl"
expect 1 "$prefix/$libdir/hetccl/libhetccl-opencl.so" "$hetccl" doctor

cmake -S examples -B with-cmake -DCMAKE_PREFIX_PATH="$prefix"
cmake --build with-cmake
expect 3 'is 6' "$hetccl" run -n 3 --devices host,opencl,host -- with-cmake/ring
expect 1 'step 5: 3 ranks' "$hetccl" run -n 4 -- with-cmake/shrink

read -ra flags < <(PKG_CONFIG_PATH=$prefix/$libdir/pkgconfig pkg-config --cflags --libs hetccl)
cc -std=c99 -pedantic -Werror examples/allreduce.c "${flags[@]}" -Wl,-rpath,"$prefix/$libdir" -o with-pkg-config
expect 4 '4 ranks, whose numbers add up to 6' "$hetccl" run -n 4 -- ./with-pkg-config

cmake -S examples/plugin -B plugin -DCMAKE_PREFIX_PATH="$prefix"
cmake --build plugin
export HETCCL_PLUGIN_PATH=$scratch/plugin
"$hetccl" doctor --check-plugin example
"$hetccl" run -n 2 --devices example,host -- "$hetccl" bench allreduce -e 2M -f 8 -n 2
