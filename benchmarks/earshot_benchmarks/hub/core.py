"""Runs under Home Assistant's own Python: its core, MQTT, mobile_app, automations and REST API.

The `hass` command would also load the front end, analytics and network discovery. This uses
internal calls instead, which is why the version is pinned.
"""

import asyncio
import json
import logging
import sys
from datetime import timedelta
from pathlib import Path
from typing import Any

from aiohttp import ThreadedResolver
from homeassistant import bootstrap, config, config_entries, core, core_config, loader, setup
from homeassistant.components.http.config import async_get_and_load_store
from homeassistant.helpers import aiohttp_client

COMPONENTS = ("homeassistant", "api", "persistent_notification", "mobile_app", "mqtt", "automation")


async def run_core(directory: Path, broker_port: int) -> None:
    hass = core.HomeAssistant(str(directory))
    hass.config.skip_pip = True
    # The default resolver of the HTTP client would join the mDNS group on every interface.
    hass.data[aiohttp_client.DATA_RESOLVER] = ThreadedResolver()
    loader.async_setup(hass)
    settings = await config.async_hass_config_yaml(hass)
    hass.config_entries = config_entries.ConfigEntries(hass, settings)
    await loader.async_get_custom_components(hass)
    await bootstrap.async_load_base_functionality(hass)
    await core_config.async_process_ha_core_config(hass, {})
    for name in COMPONENTS:
        if not await setup.async_setup_component(hass, name, settings):
            raise SystemExit(f"Home Assistant could not set up {name}")
    # An unconfirmed `server_host` reverts to all interfaces after five minutes.
    if (web_settings := await async_get_and_load_store(hass)).pending:
        await web_settings.async_promote_pending()

    def record_action(event: Any) -> None:
        with (directory / "actions.jsonl").open("a") as actions:
            actions.write(json.dumps(dict(event.data)) + "\n")

    hass.bus.async_listen("earshot_action", core.callback(record_action))
    if not hass.config_entries.async_entries("mqtt"):
        await _add_broker(hass, broker_port)
    await _write_token(hass, directory / "token")
    await _hold_start(hass, directory)
    await hass.async_run()


async def _hold_start(hass: Any, directory: Path) -> None:
    """While `hold` exists, act as a slow integration: entities work, but no trigger is armed.

    The REST API is not yet served, so the entities' states are appended to `held_states.jsonl`.
    """
    while (directory / "hold").exists():
        states = {state.entity_id: state.state for state in hass.states.async_all()}
        with (directory / "held_states.jsonl").open("a") as file:
            file.write(json.dumps(states) + "\n")
        await asyncio.sleep(0.5)


async def _add_broker(hass: Any, port: int) -> None:
    menu = await hass.config_entries.flow.async_init("mqtt", context={"source": "user"})
    form = await hass.config_entries.flow.async_configure(
        menu["flow_id"], {"next_step_id": "broker"}
    )
    no_tls = {"set_client_cert": False, "set_ca_cert": "off"}
    answers = {"broker": "127.0.0.1", "port": port, "other_settings": no_tls}
    result = await hass.config_entries.flow.async_configure(form["flow_id"], answers)
    if result["type"] != "create_entry":
        raise SystemExit(f"Home Assistant rejected the broker: {result}")


async def _write_token(hass: Any, path: Path) -> None:
    owner = await hass.auth.async_create_user("owner", group_ids=["system-admin"])
    refresh = await hass.auth.async_create_refresh_token(
        owner, "http://127.0.0.1/", access_token_expiration=timedelta(hours=1)
    )
    path.write_text(hass.auth.async_create_access_token(refresh))


if __name__ == "__main__":
    logging.basicConfig(level=logging.WARNING)
    asyncio.run(run_core(Path(sys.argv[1]), int(sys.argv[2])))
