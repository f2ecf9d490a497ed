#!/usr/bin/env python3
"""Time ten real nodes against three: made from nothing, and by growing the three to ten.

Needs root and 4 GB of memory. Exits 1 if the time grows faster than the number of nodes.
"""

import argparse
import sys
from pathlib import Path

from local_cluster import new_project
from measuring import judge

TEN_NODES = "--var=workers=9"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("hullwright", type=Path)
    with new_project(parser.parse_args().hullwright) as cluster:
        cluster.run("doctor", "--fetch")
        cluster.run("plan")
        with cluster.destroyed_afterwards():
            three, grown = cluster.serve()[1], cluster.serve(TEN_NODES)[1]
            cluster.run("plan", "--exit-code", TEN_NODES)
        with cluster.destroyed_afterwards():
            ten = cluster.serve(TEN_NODES)[1]
    return judge(
        [
            ("three nodes, s", three.seconds, None),
            ("ten nodes / three", ten.seconds / three.seconds, round(10 / 3, 2)),
            ("adding seven / three", grown.seconds / three.seconds, round(7 / 3, 2)),
            ("peak memory, MB", max(ten.megabytes, grown.megabytes), 100),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
