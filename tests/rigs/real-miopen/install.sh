#!/usr/bin/env bash
# Builds a ROCm-shaped PREFIX that holds Debian's real MIOpenDriver and MIOpen on a null GPU.
#   RIG_DATA=DIR install.sh PREFIX
# Needs x86-64 Debian with gcc, bzip2 and debian-archive-keyring. Installs nothing outside PREFIX.
# Settings: RIG_MIOPEN_SUITE (default sid), RIG_MIOPEN_MIRROR (default: the one that apt uses).
set -euo pipefail

die() { echo "install.sh: $*" >&2; exit 1; }

[ $# = 1 ] || die "usage: install.sh PREFIX"
[ -d "${RIG_DATA:-}/dbs" ] || die "RIG_DATA must name the third-party data; see tests/rigs/README.md"
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$1"
prefix=$(cd "$1" && pwd)
[[ $prefix =~ ^[A-Za-z0-9_./+-]+$ ]] || die "PREFIX must be a plain path: MIOpen hands it to a shell"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# shellcheck disable=SC2016 # apt expands these fields.
mirror=${RIG_MIOPEN_MIRROR:-$(apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE) $(COMPONENT)' |
    awk '$1 ~ /\/debian\/?$/ && $2 !~ /-/ && $3 == "main" && !found++ { print $1 }')}
[ -n "$mirror" ] || die "apt has no Debian mirror configured; set RIG_MIOPEN_MIRROR"

# A private apt state. The machine's proxy settings still apply; its hooks and extra indexes do not.
mkdir -p "$work"/{lists/partial,cache,none,debs,root}
touch "$work/status"
if [ "$(id -u)" = 0 ] && id _apt &>/dev/null; then chmod 755 "$work"; chown _apt "$work/debs"; fi
echo "deb [arch=amd64 signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror ${RIG_MIOPEN_SUITE:-sid} main" >"$work/sources.list"
cat >"$work/apt.conf" <<EOF
Dir::Etc::SourceList "$work/sources.list";
Dir::Etc::SourceParts "$work/none";
Dir::State::Lists "$work/lists";
Dir::State::status "$work/status";
Dir::Cache "$work/cache";
Acquire::Languages "none";
Acquire::IndexTargets::deb::DEP-11::DefaultEnabled "false";
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
EOF
apt-get -c "$work/apt.conf" -qq --error-on=any update

# The binaries need that suite's C and C++ libraries. The ROCm ones are all replaced by the mock.
depends=$(apt-cache -c "$work/apt.conf" depends libmiopen1) || die "this suite has no libmiopen1"
mapfile -t boost < <(grep -o 'libboost-[a-z0-9.-]*' <<<"$depends" | sort -u)
(cd "$work/debs" && apt-get -c "$work/apt.conf" -qq download libmiopen1-tests libmiopen1 \
    libc6 libstdc++6 libgcc-s1 libbz2-1.0 libzstd1 libsqlite3-0 "${boost[@]}")
for deb in "$work"/debs/*.deb; do dpkg-deb -x "$deb" "$work/root"; done

lib=$prefix/null-lib db=$prefix/share/miopen/db
# Not in lib/: callers put that on LD_LIBRARY_PATH, and this C library would break the shell.
mkdir -p "$prefix"/{bin,libexec} "$lib" "$db"
cp "$work/root/usr/libexec/rocm/libmiopen1-tests/MIOpenDriver" "$prefix/libexec/"
cp -a "$work"/root/usr/lib/x86_64-linux-gnu/{ld-linux-x86-64,lib{MIOpen,c,m,stdc++,gcc_s,bz2,zstd,sqlite3,boost_*}}.so.* "$lib/"

# One mock under four names. The loader only wants these symbol versions to exist.
printf '%s {};\n' hip_4.2 hip_5.5 hip_6.0 ROCTX_4.1 >"$work/versions"
gcc -O2 -Wall -Wextra -Wno-unused-parameter -shared -fPIC -Wl,--version-script="$work/versions" \
    -o "$lib/libnullhip.so" "$here/null_hip.c" -lm
for name in libamdhip64.so.6 librocblas.so.4 librocrand.so.1 libroctx64.so.4; do ln -sf libnullhip.so "$lib/$name"; done
# MIOpen uses its assembly solvers only if the assembler's path can be opened. The file is never run.
: >"$prefix/libexec/null-clang"

for file in "$RIG_DATA"/dbs/*.HIP.fdb.txt.bz2; do bzip2 -dc "$file" >"$db/$(basename "$file" .bz2)"; done
install -D -m 644 -t "$prefix/share/miopen/perf_models" "$RIG_DATA"/perf_models/*.txt

cat >"$prefix/bin/MIOpenDriver" <<'EOF'
#!/bin/sh
# The real MIOpenDriver on a null GPU: every time that it prints is synthetic.
root=$(readlink -f "$0") && root=${root%/bin/*}
export MIOPEN_EXPERIMENTAL_GCN_ASM_PATH="$root/libexec/null-clang"
exec "$root/null-lib/ld-linux-x86-64.so.2" --library-path "$root/null-lib" --preload "$root/null-lib/libnullhip.so" \
    "$root/libexec/MIOpenDriver" "$@"
EOF
cat >"$prefix/bin/rocminfo" <<'EOF'
#!/bin/sh
# Lists the null GPUs that are visible, in rocminfo's form. They have no UUID.
arch=${NULLHIP_ARCH:-gfx90a}
agent=0
for _ in $(echo "${ROCR_VISIBLE_DEVICES-$(seq -s, 0 $((${NULLHIP_GPUS:-1} - 1)))}" | tr , ' '); do
    agent=$((agent + 1))
    printf '*******\nAgent %s\n*******\n' $agent
    printf '  %-25s%s\n' Name: "${arch%%:*}" Uuid: GPU-XX 'Marketing Name:' 'Null GPU' Node: $agent \
        'Device Type:' GPU BDFID: $((agent * 256)) 'Compute Unit:' "${NULLHIP_CUS:-110}"
done
EOF
chmod +x "$prefix/bin/MIOpenDriver" "$prefix/bin/rocminfo"

env -i PATH="$PATH" HOME="$work" TMPDIR="$work" "$prefix/bin/MIOpenDriver" conv -n 1 -F 1 -V 0 -t 1 >"$work/log" 2>&1 || true
grep -q '^GPU Kernel Time Forward Conv' "$work/log" || { cat "$work/log" >&2; die "the trial convolution printed no time"; }
echo "$("$prefix/bin/MIOpenDriver" --version) on a null GPU: $prefix/bin/MIOpenDriver"
