"""compare.py BASE OLD_TREE NEW_BUILD PROGRAM...

Runs the commit BASE's own benchmark programs and today's in turn, and judges each row that both have.
docs/internals/benchmarks.md gives the rule."""
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MARGIN = 0.05
PAIR_SHARE = 0.9
FEWEST_PASSES = 3


def share_content(old_tree):
    """The base reads the same archives and files, and makes a pack of its own."""
    for source in [*Path("build/content").glob("*/archives"), *Path("build/content").glob("*/tree")]:
        target = old_tree / source
        if not target.exists():
            target.parent.mkdir(parents=True, exist_ok=True)
            script = 'rm -rf "$2.new"; cp -al "$1" "$2.new" || cp -aT "$1" "$2.new"; mv "$2.new" "$2"'
            subprocess.run(["sh", "-ec", script, "sh", source, target], check=True)


def run(program, rows):
    """Adds the figures of one pass to `rows`, by measure."""
    with tempfile.NamedTemporaryFile("r") as figures, tempfile.TemporaryDirectory() as cache:
        rounds = os.environ.get("BENCH_ROUNDS") or "1"
        variables = {**os.environ, "BENCH_JSON": figures.name, "BENCH_ROUNDS": rounds,
                     "XDG_CACHE_HOME": cache}
        variables.pop("BENCH_TABLE", None)
        if subprocess.run([program], env=variables, stdout=subprocess.DEVNULL).returncode != 0:
            sys.exit(f"{program} failed")
        for row in map(json.loads, figures):
            rows.setdefault(row["measure"], []).append(row)


def lower_is_better(row):
    return "at_most" in row or ("at_least" not in row and row["unit"] == "ms")


def verdict(old, new, lower):
    sign = 1 if lower else -1
    loss = sign * (statistics.median(new) - statistics.median(old))
    if abs(loss) <= MARGIN * abs(statistics.median(old)):
        return "same"
    agreeing = sum(sign * (ours - theirs) * loss > 0 for ours in new for theirs in old)
    if len(old) < FEWEST_PASSES or agreeing < PAIR_SHARE * len(old) * len(new):
        return "noise"
    return "WORSE" if loss > 0 else "better"


def spread(values):
    return f"{statistics.median(values):.4g} ({min(values):.4g}-{max(values):.4g})"


def middle_detail(passes):
    return sorted(passes, key=lambda row: row["value"])[len(passes) // 2]["detail"]


def judge(old_passes, new_passes):
    """Returns the cells of a line of the table."""
    first = old_passes[0]
    old, new = [row["value"] for row in old_passes], [row["value"] for row in new_passes]
    start = [first["measure"], f"{spread(old)} {first['unit']}"]
    if not new:
        return [*start, "", "", "", "MISSING", "", ""]
    base, lower = statistics.median(old), lower_is_better(first)
    ratio = f"{statistics.median(new) / base:.3f}" if base else ""
    return [*start, f"{spread(new)} {first['unit']}", ratio, "lower" if lower else "higher",
            verdict(old, new, lower), middle_detail(old_passes), middle_detail(new_passes)]


def compare(old_tree, build, name, passes):
    """Today's program goes first, since it fetches the content. The order reverses each pass."""
    old, new = {}, {}
    chart = build / "frames.svg"  # the full run's, which a short pass must not replace
    drawn = chart.read_bytes() if chart.exists() else None
    turns = [(build, new), (old_tree / "build", old)]
    for _ in range(passes):
        for folder, rows in turns:
            share_content(old_tree)
            run(folder / "tests/bench" / name, rows)
        turns.reverse()
    if drawn:
        chart.write_bytes(drawn)
    return [judge(rows, new.get(measure, [])) for measure, rows in old.items()]


def main():
    base, names = sys.argv[1], sys.argv[4:]
    old_tree, build = Path(sys.argv[2]).resolve(), Path(sys.argv[3]).resolve()
    passes = os.environ.get("BENCH_PASSES") or "3"
    if not passes.isdigit() or int(passes) < 1:
        sys.exit(f'BENCH_PASSES is a whole number above 0, not "{passes}"')
    heading = ["Measure", base, "Now", "Ratio", "Better is", "Verdict", f"Behind {base}'s",
               "Behind today's"]
    layout = "{:66} {:30} {:30} {:6} {:9} {}"
    verdicts = []
    print(layout.format(*heading), flush=True)
    with open(build / "bench-compare.md", "w", buffering=1) as table:
        table.write(f"| {' | '.join(heading)} |\n{'|---' * len(heading)}|\n")
        for name in names:
            started = time.monotonic()
            for line in compare(old_tree, build, name, int(passes)):
                verdicts.append(line[heading.index("Verdict")])
                print(layout.format(*line))
                table.write(f"| {' | '.join(line)} |\n")
            print(f"({name} took {time.monotonic() - started:.0f} s)", flush=True)
    counts = ", ".join(f"{verdicts.count(each)} {each}" for each in sorted(set(verdicts)))
    print(f"Against {base}: {counts or 'no rows'}")


if __name__ == "__main__":
    main()
