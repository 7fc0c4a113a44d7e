"""Prints what RaceGuard costs, beside a native run and strace."""

import overhead

if __name__ == "__main__":
    overhead.main(
        ["build", "zlib", "tar", "nginx", "probes"],
        ["native again", "raceguard", "strace, opens and probes"],
    )
