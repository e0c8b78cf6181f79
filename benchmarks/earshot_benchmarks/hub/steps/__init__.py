"""What must hold in Home Assistant. Each step's docstring is its line in the output."""

from earshot_benchmarks.hub.steps import devices, outages, phones, problems

# The last two must stay last; any other can run alone.
STEPS = {
    step.__name__.removeprefix("check_"): step
    for step in (
        devices.check_discovery,
        phones.check_escalation,
        phones.check_repeated_screams,
        phones.check_ring_timeout,
        phones.check_false_alarm,
        phones.check_urgencies,
        phones.check_evidence,
        devices.check_controls,
        devices.check_counts,
        devices.check_sources,
        outages.check_sensor_restart,
        outages.check_broker_outage,
        outages.check_hub_outage,
        outages.check_slow_hub_start,
        outages.check_backlog,
        problems.check_mute,
        problems.check_faults,
        problems.check_offline,
        problems.check_problems_at_start,
        devices.check_released_automations,
        devices.check_removal,
        devices.check_log,
    )
}
