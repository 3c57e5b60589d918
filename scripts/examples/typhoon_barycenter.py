"""Draw the mean track of the typhoons that made landfall in Japan, under DTW and soft-DTW.

The folder holds the Japan Meteorological Agency's position tables (table2017.csv and so on), as
published: Shift-JIS, with a header line.
"""

import argparse
import csv
import math
from pathlib import Path

import numpy as np
from matplotlib import pyplot

from softclt.barycenters import dtw_barycenter, medoid, soft_dtw_barycenter
from softclt.plots import plot_barycenter

STORM, LONGITUDE, LATITUDE, LANDFALL = "台風番号", "経度", "緯度", "上陸"


def landfall_tracks(folder: Path, encoding: str) -> list[np.ndarray]:
    tracks: dict[str, list[tuple[float, float]]] = {}
    landed = set()
    for path in sorted(folder.glob("table*.csv")):
        with path.open(encoding=encoding, newline="") as file:
            rows = csv.DictReader(file)
            try:
                for row in rows:
                    if any(row.values()):
                        position = float(row[LONGITUDE]), float(row[LATITUDE])
                        tracks.setdefault(row[STORM], []).append(position)
                        if float(row[LANDFALL]) == 1:
                            landed.add(row[STORM])
            except UnicodeError:
                raise SystemExit(f"{path} is not {encoding} text. Set --encoding.") from None
            except (KeyError, TypeError, ValueError) as error:
                problem = f"a column is missing or is not a number ({error})"
                raise SystemExit(f"{path}, line {rows.line_num}: {problem}") from None
    if not landed:
        raise SystemExit(f"No table*.csv in {folder} holds a typhoon that made landfall.")
    return [np.array(track) for storm, track in tracks.items() if storm in landed]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--output", type=Path, default=Path("typhoon_barycenter.png"))
    parser.add_argument("--encoding", default="cp932")
    arguments = parser.parse_args()

    tracks = landfall_tracks(arguments.folder, arguments.encoding)
    print(f"{len(tracks)} typhoons made landfall. The medoid is number {medoid(tracks)}, from 0.")
    means = {
        "DTW": dtw_barycenter(tracks, max_iter=200),
        "Soft-DTW, $\\gamma$ = 1": soft_dtw_barycenter(tracks, 1, max_iter=200),
        "Soft-DTW, $\\gamma$ = 100": soft_dtw_barycenter(tracks, 100, max_iter=200),
    }
    figure, axes = pyplot.subplots(1, 3, figsize=(13, 3.9), sharey=True, layout="constrained")
    for ax, (title, mean) in zip(axes, means.items(), strict=True):
        plot_barycenter(tracks, mean, channels=(0, 1), ax=ax)
        ax.plot(*mean.T, ".", color="C3")
        # A degree of longitude shrinks with latitude.
        aspect = 1 / math.cos(math.radians(mean[:, 1].mean()))
        ax.set(title=title, xlabel="longitude (°E)", ylabel="latitude (°N)", aspect=aspect)
        ax.label_outer()
    figure.suptitle(f"Mean track of {len(tracks)} typhoons. Data: Japan Meteorological Agency")
    figure.savefig(arguments.output, dpi=100)
    print(f"Saved {arguments.output}")


if __name__ == "__main__":
    main()
