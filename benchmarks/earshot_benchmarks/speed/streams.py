"""CPU time and memory of one `listen` process by its number of RTSP streams, beside YAMNet."""

import time
from collections.abc import Sequence

from earshot_benchmarks.harness.broker import Broker
from earshot_benchmarks.harness.report import Cell, Figure, Table
from earshot_benchmarks.harness.rtsp_server import RtspServer
from earshot_benchmarks.speed import live_sensor
from earshot_benchmarks.speed.context import Context
from earshot_benchmarks.speed.cpu import RATIO_HEADING, build_cost_cells

STREAM_COUNTS = (1, 4, 16)


def measure_streams(
    context: Context, duration_s: int, stream_counts: Sequence[int] = STREAM_COUNTS
) -> Table:
    samples = context.build_mixed_audio(duration_s)
    rows: list[list[Cell]] = []
    with RtspServer(context.write_wav("stream.wav", samples)) as server:
        for stream_count in stream_counts:
            device_ids = [f"camera{index}" for index in range(stream_count)]
            config = "".join(
                f'[[source]]\nid = "{device_id}"\nurl = "{server.url}"\n'
                for device_id in device_ids
            )
            with (
                Broker() as broker,
                broker.subscribe("earshot/#") as hub,
                live_sensor.run_sensor(context, broker, config=config, sound=None) as sensor,
            ):
                live_sensor.wait_until_receiving(hub, device_ids)
                time.sleep(live_sensor.WARM_UP_S)
                start_time = time.monotonic()
                pids = live_sensor.list_process_tree(sensor.process.pid)
                costs = live_sensor.measure_paced(context, pids, samples)
                live_sensor.require_healthy(hub, start_time)
                peak_mib = sum(live_sensor.read_peaks_mib(sensor))
            cost_s = costs.processes.sum(axis=0).mean() / stream_count
            cells = build_cost_cells(cost_s, costs.yamnet)
            rows.append([stream_count, *cells, Figure(peak_mib, "{:.0f}")])
    header = ["Streams", "CPU ms per second, each", RATIO_HEADING, "Peak MiB, total"]
    return Table(f"One `listen` on G.711 RTSP streams, {duration_s} s:", header, rows)
