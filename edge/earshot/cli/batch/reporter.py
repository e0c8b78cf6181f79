"""Writes the updates of all jobs to standard output and to the event table."""

import json
import sys
from collections import Counter
from typing import Any, Literal

from earshot.analysis import AnalysisSettings
from earshot.cli.batch.job import Update
from earshot.cli.progress import ProgressBar
from earshot.cli.reports.event_text import format_sound_counts, format_sound_record
from earshot.cli.reports.records import create_summary_record, format_settings
from earshot.cli.reports.summary import FileSummary
from earshot.cli.reports.tables import format_csv_row
from earshot.errors import discard_stdout, print_error
from earshot.events import Speakers

type OutputFormat = Literal["text", "json", "summary-csv", "summary-json"]


class StdoutReporter:
    """With `has_file_outputs`, a failure of standard output does not stop the analysis."""

    def __init__(
        self,
        settings: AnalysisSettings,
        output_format: OutputFormat,
        progress: ProgressBar,
        has_file_outputs: bool,
    ) -> None:
        self._settings, self._format, self._progress = settings, output_format, progress
        self._has_file_outputs = has_file_outputs
        self._sound_counts = Counter(dict.fromkeys(settings.sound_names, 0))
        self._file_count = self._failure_count = self.exit_code = 0
        self.has_read_audio = False

    def add_update(self, update: Update) -> None:
        if self._format == "text":
            if update.read_s and not self.has_read_audio:
                self._print_lines([format_settings(self._settings)])
            sounds = [record for record in update.records if record["type"] != Speakers.type]
            self._print_lines([format_sound_record(record) for record in sounds])
        elif self._format == "json":
            self._print_lines([json.dumps(record) for record in update.records])
        self.has_read_audio |= update.read_s > 0
        if update.summary:
            self._add_summary(update.summary)

    def print_totals(self) -> None:
        if self._format == "text" and self._file_count > 1:
            parts = [f"{self._file_count} files", *format_sound_counts(self._sound_counts)]
            if self._failure_count:
                parts.append(f"{self._failure_count} failed")
            self._print_lines([", ".join(parts)])

    def _add_summary(self, summary: FileSummary) -> None:
        if self._format == "text" and summary.duration_s:
            self._print_lines([summary.format_line()])
        elif self._format.startswith("summary"):
            self._print_summary_record(create_summary_record(summary, self._settings))
        self._file_count += 1
        self._failure_count += bool(summary.errors)
        self._sound_counts.update(summary.sound_counts)
        for error in summary.errors:
            self.exit_code = max(self.exit_code, error.exit_code)
            with self._progress.suspend():
                print_error(error)

    def _print_summary_record(self, record: dict[str, Any]) -> None:
        if self._format == "summary-json":
            self._print_lines([json.dumps(record)])
            return
        header = [] if self._file_count else [format_csv_row(record.keys())]
        self._print_lines([*header, format_csv_row(record.values())])

    def _print_lines(self, lines: list[str]) -> None:
        if not lines:
            return
        try:
            if sys.stdout.isatty():
                with self._progress.suspend():
                    print("\n".join(lines), flush=True)
            else:
                print("\n".join(lines), flush=True)
        except OSError as error:
            if not self._has_file_outputs:
                raise
            discard_stdout()
            if not isinstance(error, BrokenPipeError):  # a reader such as `head` may exit early
                print_error(f"standard output cannot be written ({error.strerror})")
                self.exit_code = self.exit_code or 1
