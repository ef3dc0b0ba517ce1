"""Counts the skipped tests in CTest's JUnit file by reason, and fails on an unexpected one."""

import argparse
import re
import sys
from collections import Counter
from xml.etree import ElementTree

# What a machine may lack. Everything else is installed by scripts/test.sh.
EXPECTED = re.compile(r"no (GPU|AVX2|chromium)$|NCCL needs two GPUs|needs (two cores|unshare)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("junit")
    reasons: Counter[str] = Counter()
    unexpected = []
    for test in ElementTree.parse(parser.parse_args().junit).iter("testcase"):
        if test.find("skipped") is None:
            continue
        name = test.attrib["name"]
        given = re.search(r": Skipped\n(.+)", test.findtext("system-out", ""))
        reason = given[1] if given else "no reason given"
        reasons[reason] += 1
        # The simulator lacks nothing.
        if not EXPECTED.match(reason) or name.startswith("Simulated."):
            unexpected.append(f"{name} should not be skipped: {reason}")
    for reason, count in reasons.most_common():
        print(f"Skipped {count}: {reason}")
    sys.exit("\n".join(unexpected) or None)


if __name__ == "__main__":
    main()
