#!/usr/bin/env bash
# Builds a ROCm-shaped PREFIX whose MIOpenDriver and rocminfo replay recorded gfx90a times.
#   RIG_DATA=DIR install.sh PREFIX
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
prefix=${1:?usage: install.sh PREFIX}
: "${RIG_DATA:?must name the third-party data; see tests/rigs/README.md}"
mkdir -p "$prefix"/{bin,etc} "$prefix"/share/replay "$prefix"/share/miopen/{db,perf_models}
rustc --edition 2024 -O -C strip=symbols -o "$prefix/bin/MIOpenDriver" "$here/replay_driver.rs"
cp "$prefix/bin/MIOpenDriver" "$prefix/bin/rocminfo"
install -m 644 "$RIG_DATA"/perf_models/*.txt "$prefix/share/miopen/perf_models/"

# The recorded times go into 256 shards, so that a launch reads little. The system find-db gets the model problems.
python3 - "$RIG_DATA/dbs/gfx90a6e.HIP.fdb.txt.bz2" "$prefix/share" <<'PY'
import bz2, collections, pathlib, sys

share = pathlib.Path(sys.argv[2])
shapes = set()
for path in share.glob("miopen/perf_models/*.txt"):
    for words in map(str.split, path.read_text().splitlines()):
        flag = dict(zip(words[2::2], words[3::2]))
        sizes = [flag[name] for name in ("--in_channels", "--in_h", "--in_w", "--out_channels", "--batchsize")]
        shape = [*sizes, f"{flag['--fil_h']}x{flag['--fil_w']}", "FP16" if words[1] == "convfp16" else "FP32"]
        shapes.add(tuple(part.encode() for part in shape))

shards, system = collections.defaultdict(list), []
for line in bz2.open(sys.argv[1]):
    key = line.split(b"=")[0]
    shards[sum(key) % 256].append(line)
    part = key.split(b"-")
    forward = part[-1].startswith(b"F")
    if tuple(part[i] for i in ((0, 1, 2, 4, 7, 3, -2) if forward else (4, 5, 6, 0, 7, 3, -2))) in shapes:
        system.append(line)
for shard, lines in shards.items():
    (share / f"replay/{shard}.txt").write_bytes(b"".join(lines))
(share / "miopen/db/gfx90a6e.HIP.fdb.txt").write_bytes(b"".join(system))
PY
