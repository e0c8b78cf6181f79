"""`earshot enhance`: a recording's scream track, as the Wave-U-Net separates it."""

import argparse
from contextlib import ExitStack
from pathlib import Path

from earshot.analysis import load_enhancer
from earshot.audio.file_source import Recording
from earshot.cli.options import add_file_options, resolve_input_path
from earshot.cli.progress import ProgressBar
from earshot.cli.reports.audio_output import AUDIO_FORMATS, open_audio_output
from earshot.cli.reports.outputs import check_absent, check_distinct, check_writable, open_output
from earshot.cli.reports.traces import Spectrogram
from earshot.errors import UsageError
from earshot.formatting import escape_unprintable, format_duration


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("input", metavar="IN", type=resolve_input_path, help="an audio or video file")
    add("output", metavar="OUT", type=Path, help=f"16 kHz mono: {' '.join(AUDIO_FORMATS)}")
    add_file_options(parser, "the spectrogram before and after")


def run(args: argparse.Namespace) -> int:
    output_name = escape_unprintable(str(args.output))
    if args.output.suffix.lower() not in AUDIO_FORMATS:
        raise UsageError(f"{output_name} must end in one of {' '.join(AUDIO_FORMATS)}")
    output_paths = list(filter(None, [args.output, args.plot]))
    check_distinct(output_paths, [args.input])
    check_writable(output_paths)
    if not args.force:
        check_absent([args.output])
    enhancer = load_enhancer(args.models)
    with ExitStack() as stack:
        recording = stack.enter_context(Recording(args.input, args.channel))
        write_samples = stack.enter_context(open_audio_output(args.output))
        progress = stack.enter_context(ProgressBar([args.input]))
        blocks = progress.read_blocks(recording)
        if args.plot:
            from earshot.cli.reports.plots import draw_enhancement, save_figure

            plot_file = stack.enter_context(open_output(args.plot))
            before, after = Spectrogram(), Spectrogram()
            for block in enhancer.stream(map(before.add_block, blocks)):
                write_samples(after.add_block(block))
            figure = draw_enhancement(Path(args.input).name, before, after)
            save_figure(figure, plot_file, args.plot.suffix)
        else:
            for block in enhancer.stream(blocks):
                write_samples(block)
    print(f"{output_name}: the scream track, {format_duration(progress.read_s)} long")
    return 0
