"""`earshot analyze`: the sensor's pipeline over files and directories."""

import argparse
import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from importlib import import_module
from pathlib import Path

from earshot.analysis import AnalysisSettings
from earshot.cli.batch.inputs import InputFiles
from earshot.cli.batch.job import Job, Update, create_failure_update, run_job
from earshot.cli.batch.planning import plan_jobs
from earshot.cli.batch.reporter import OutputFormat, StdoutReporter
from earshot.cli.options import add_file_options, require_suffix
from earshot.cli.progress import ProgressBar
from earshot.cli.reports.outputs import open_text_output
from earshot.cli.reports.records import get_event_columns
from earshot.cli.reports.tables import CSV_ENCODING, EventTable
from earshot.errors import print_error
from earshot.formatting import escape_unprintable, format_count


class _NoAudioReadError(Exception):
    """Discards the new table, so that a mistyped input does not empty an older one."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    table_type = require_suffix(".csv", ".txt")
    add("files", metavar="PATH", nargs="+", help="an audio or video file, a directory, or -")
    add("--json", action="store_true", help="print one event a line, and nothing else")
    add("--summary", action="store_true", help="print one row a file, as CSV or with --json")
    add("--csv", metavar="CSV", type=table_type, help="write every event to this table")
    add("--labels", metavar="TXT", type=table_type, help="write a label track for Audacity")
    add("--clips", metavar="DIR", type=Path, help="save each sound's audio in this directory")
    add(
        "--start-time",
        metavar="TIME",
        help="add wall-clock times: 2027-01-08T22:00, or a pattern in the paths: %%Y%%m%%d_%%H%%M",
    )
    add(
        "--only",
        metavar="NAME",
        type=_parse_sound_name,
        action="append",
        help="a sound, such as scream or dog_bark, or speakers; may be repeated",
    )
    add(
        "--sensitivity",
        metavar="[SOUND=]0..100",
        type=_parse_sensitivity,
        action="append",
        default=[],
        help="higher alerts more (default: 50); may be repeated",
    )
    add("--method", type=str.lower, choices=["fused", "paper"], help="default: fused")
    add("--state-dir", metavar="DIR", help="apply the calibration in this directory")
    add("--config", metavar="FILE", help="apply [detection], [sounds] and state_dir of this file")
    add("--jobs", metavar="N", type=_parse_job_count, help="files at once (default: one a core)")
    add_file_options(parser, "the spectrogram, scores, alerts and counts")


def run(args: argparse.Namespace) -> int:
    settings = _create_settings(args)
    inputs = InputFiles(args.files, excluded_directory=args.clips)
    jobs = plan_jobs(args, inputs.paths)
    if args.plot:
        import_module("earshot.cli.reports.plots")  # raises now if Matplotlib is missing
    _print_warnings(settings, inputs)
    with suppress(_NoAudioReadError), ExitStack() as stack:
        table = None
        if args.csv:
            table_file = stack.enter_context(open_text_output(args.csv, CSV_ENCODING))
            columns = get_event_columns(bool(args.start_time), bool(args.clips))
            table = EventTable(table_file, columns)
        progress = stack.enter_context(ProgressBar(inputs.paths))
        has_file_outputs = any([args.csv, args.labels, args.plot, args.clips])
        reporter = StdoutReporter(settings, _get_output_format(args), progress, has_file_outputs)

        def write_update(update: Update) -> None:
            reporter.add_update(update)
            if table:
                table.add_records(update.records)

        _run_jobs(jobs, settings, args.jobs, progress, write_update)
        reporter.print_totals()
        if not reporter.has_read_audio:
            raise _NoAudioReadError
    return reporter.exit_code or int(bool(inputs.error_messages))


def _run_jobs(
    jobs: Sequence[Job],
    settings: AnalysisSettings,
    max_workers: int | None,
    progress: ProgressBar,
    write_update: Callable[[Update], None],
) -> None:
    """Call `write_update` in the order of `jobs`, whatever the number of workers."""

    def show_progress(index: int, update: Update) -> None:
        progress.update(index, update.read_s, update.progress)

    if len(jobs) == 1:
        with closing(run_job(jobs[0], settings)) as updates:
            for update in updates:
                show_progress(0, update)
                write_update(update)
        return
    from earshot.cli.batch.pool import OrderedPool

    OrderedPool(
        lambda index: run_job(jobs[index], settings),
        on_arrival=show_progress,
        on_delivery=write_update,
        create_crash_item=lambda index, cause: create_failure_update(jobs[index], settings, cause),
    ).run(len(jobs), max_workers or os.process_cpu_count() or 1)


def _create_settings(args: argparse.Namespace) -> AnalysisSettings:
    sensitivities = dict(args.sensitivity)
    settings = AnalysisSettings(
        args.models,
        args.only,
        sensitivities.pop("", None),
        args.method,
        args.state_dir,
        args.config,
    )
    settings.sensitivities |= sensitivities
    settings.create_pipeline()  # raises once, not for each file, if a setting is invalid
    return settings


def _print_warnings(settings: AnalysisSettings, inputs: InputFiles) -> None:
    for message in filter(None, [settings.calibration_error, *inputs.error_messages]):
        print_error(message)
    if inputs.skipped_paths:
        count = format_count(len(inputs.skipped_paths), "file", "files")
        example = escape_unprintable(inputs.skipped_paths[0])
        print_error(f"skipped {count} not named as audio or video, such as {example}")


def _get_output_format(args: argparse.Namespace) -> OutputFormat:
    if args.summary:
        return "summary-json" if args.json else "summary-csv"
    return "json" if args.json else "text"


def _parse_sound_name(text: str) -> str:
    return "_".join(text.lower().replace("-", " ").split())


def _parse_sensitivity(text: str) -> tuple[str, float]:
    """Return the sound's name, which is empty for all sounds, and the value."""
    name, _, value = text.rpartition("=")
    try:
        return _parse_sound_name(name), float(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected 70 or scream=70, not {text!r}") from None


def _parse_job_count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"expected a positive integer, not {text!r}")
    return int(text)
