"""The analysis of one file, with its labels, plot and clips."""

from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from earshot.analysis import AnalysisSettings, finalize_events
from earshot.audio.file_source import Recording
from earshot.cli.reports.outputs import open_output, open_text_output
from earshot.cli.reports.records import create_event_record, format_settings
from earshot.cli.reports.summary import FileSummary
from earshot.cli.reports.tables import AudacityLabels
from earshot.cli.reports.traces import Timeline
from earshot.errors import EarshotError
from earshot.events import Event
from earshot.formatting import escape_unprintable
from earshot.pipeline import Step
from earshot.sample_grid import SAMPLE_RATE

if TYPE_CHECKING:
    from earshot.cli.reports.clips import ClipWriter


@dataclass(frozen=True, slots=True)
class Job:
    path: str
    channel: int | None
    start_time: datetime | None
    plot_path: Path | None
    labels_path: Path | None
    clip_prefix: Path | None


class Update(NamedTuple):
    """The records of newly final events. A file's last update has its summary."""

    read_s: float
    progress: float  # from 0 to 1
    records: list[dict[str, Any]]
    summary: FileSummary | None = None


def run_job(job: Job, settings: AnalysisSettings) -> Generator[Update]:
    """Yield an update after each block. An error ends only this job, and is in its summary."""
    summary = FileSummary(job.path, settings.sound_names, settings.counting, job.start_time)
    try:
        with ExitStack() as stack:
            recording = stack.enter_context(Recording(job.path, job.channel))
            yield from _FileAnalysis(job, settings, summary, stack).run(recording)
    except EarshotError as error:
        summary.errors.append(error)
    except OSError as error:
        summary.errors.append(_create_error(job, str(error)))
    yield Update(summary.duration_s, 1, [], summary)


def create_failure_update(job: Job, settings: AnalysisSettings, cause: str) -> Update:
    """Return the last update of a job that could not yield its own."""
    summary = FileSummary(job.path, settings.sound_names, settings.counting, job.start_time)
    summary.errors.append(_create_error(job, cause))
    return Update(0, 1, [], summary)


def _create_error(job: Job, cause: str) -> EarshotError:
    return EarshotError(f"{escape_unprintable(job.path)} was not finished ({cause})")


class _FileAnalysis:
    """The outputs are opened on `stack`, so they appear only if it exits without an error."""

    def __init__(
        self, job: Job, settings: AnalysisSettings, summary: FileSummary, stack: ExitStack
    ) -> None:
        self._job, self._settings, self._summary = job, settings, summary
        self._pipeline = settings.create_pipeline()
        self._pipeline.on_step = self._handle_step
        # Breaks the reference cycle, so that the pipeline's buffers are freed when the file ends.
        stack.callback(setattr, self._pipeline, "on_step", None)
        self._labels = self._timeline = None
        self._clips: ClipWriter | None = None
        if job.labels_path:
            self._labels = AudacityLabels(stack.enter_context(open_text_output(job.labels_path)))
        if job.plot_path:
            self._plot_file = stack.enter_context(open_output(job.plot_path))
            thresholds = {name: self._pipeline.get_threshold(name) for name in settings.sound_names}
            self._timeline = Timeline(thresholds, settings.counting)
        if job.clip_prefix:
            from earshot.cli.reports import clips

            self._clips = stack.enter_context(clips.ClipWriter(job.clip_prefix, self._pipeline))

    def run(self, recording: Recording) -> Iterator[Update]:
        """The readable part of a damaged file is reported in full."""
        try:
            for events in finalize_events(self._pipeline, self._read_blocks(recording)):
                records = [self._handle_event(event) for event in events]
                yield Update(self._summary.duration_s, recording.progress, records)
        except EarshotError as error:
            if not self._summary.duration_s:
                raise
            self._summary.errors.append(error)
        if self._labels:
            self._labels.flush()
        if self._timeline and self._job.plot_path:
            from earshot.cli.reports import plots

            title, subtitle = Path(self._job.path).name, format_settings(self._settings)
            figure = plots.draw_analysis(title, subtitle, self._timeline)
            plots.save_figure(figure, self._plot_file, self._job.plot_path.suffix)

    def _read_blocks(self, recording: Recording) -> Iterator[np.ndarray]:
        sample_count = 0
        for block in recording.blocks():
            sample_count += len(block)
            self._summary.duration_s = sample_count / SAMPLE_RATE
            if self._timeline:
                self._timeline.spectrogram.add_block(block)
            if self._clips:
                self._clips.add_block(block)
            yield block

    def _handle_step(self, step: Step) -> None:
        self._summary.add_step(step)
        if self._timeline:
            self._timeline.add_step(step)
        if self._clips:
            self._clips.add_step(step)

    def _handle_event(self, event: Event) -> dict[str, Any]:
        for report in (self._summary, self._labels, self._timeline):
            if report:
                report.add_event(event)
        job = self._job
        return create_event_record(event, job.path, self._settings, job.start_time, job.clip_prefix)
