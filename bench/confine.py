"""Prints what confine costs, beside a native run and bubblewrap."""

import overhead

if __name__ == "__main__":
    overhead.main(
        ["start", "tar", "cp", "build", "nginx", "monitor"],
        [
            "native again",
            "confine",
            "confine, one output file",
            "confine, with --deny",
            "bubblewrap",
        ],
    )
