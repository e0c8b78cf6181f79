"""Names each file's outputs, and refuses before any work those that would destroy something."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from earshot.cli.batch.job import Job
from earshot.cli.reports.outputs import check_absent, check_distinct, check_writable
from earshot.cli.reports.records import get_clip_prefix_name
from earshot.cli.reports.tables import is_event_table

# With at most 4 bytes a character, a derived name stays under the file systems' 255 bytes.
_MAX_STEM_LENGTH = 48


def plan_jobs(args: argparse.Namespace, paths: Sequence[str]) -> list[Job]:
    start_times = None
    if args.start_time is not None:
        from earshot.cli.batch.start_times import parse_start_times

        start_times = parse_start_times(args.start_time, paths)
    stems = [Path(path).stem[:_MAX_STEM_LENGTH] for path in paths]
    numbered_stems = [f"{number}-{stem}" for number, stem in enumerate(stems, 1)]
    clip_stems = stems if len(set(map(str.casefold, stems))) == len(stems) else numbered_stems

    def name_output(path: Path | None, index: int) -> Path | None:
        """With several files, out.png becomes out-1-first.png, out-2-second.png and so on."""
        if not path or len(paths) == 1:
            return path
        return path.with_stem(f"{path.stem}-{numbered_stems[index]}")

    jobs = [
        Job(
            path,
            args.channel,
            start_time=start_times[index] if start_times else None,
            plot_path=name_output(args.plot, index),
            labels_path=name_output(args.labels, index),
            clip_prefix=args.clips and args.clips / clip_stems[index],
        )
        for index, path in enumerate(paths)
    ]
    _prepare_outputs(args, jobs)
    return jobs


def _prepare_outputs(args: argparse.Namespace, jobs: Sequence[Job]) -> None:
    protected_paths = [job.labels_path for job in jobs if job.labels_path]
    if args.clips and os.path.lexists(args.clips):
        prefix_names = {job.clip_prefix.name.casefold() for job in jobs if job.clip_prefix}
        protected_paths += [
            path
            for path in args.clips.iterdir()
            if get_clip_prefix_name(path).casefold() in prefix_names
        ]
    plot_paths = [job.plot_path for job in jobs if job.plot_path]
    table_paths = [args.csv] if args.csv else []
    output_paths = [*protected_paths, *plot_paths, *table_paths]
    check_distinct(output_paths, [job.path for job in jobs])
    if not args.force:
        check_absent(protected_paths + [path for path in table_paths if not is_event_table(path)])
    if args.clips and jobs:
        args.clips.mkdir(parents=True, exist_ok=True)
    check_writable(output_paths)
