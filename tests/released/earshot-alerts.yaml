blueprint:
  name: Earshot alerts
  description: >-
    Notifies once for each scream, late and test alerts included, and when the sensor is offline,
    cannot hear, or has a fault.
  domain: automation
  homeassistant:
    min_version: 2024.12.0
  input:
    scream:
      name: Scream
      description: The sensor's Scream event.
      selector:
        entity:
          filter: { integration: mqtt, domain: event }
    microphone:
      name: Microphone problem
      description: The same sensor's Microphone problem.
      selector:
        entity:
          filter: { integration: mqtt, domain: binary_sensor, device_class: problem }
    fault:
      name: Fault
      description: The same sensor's Fault.
      selector:
        entity:
          filter: { integration: mqtt, domain: binary_sensor, device_class: problem }
    notify:
      name: Notify
      description: >-
        What to do with each notification. Use {{ title }} and {{ message }}. {{ kind }} is scream,
        late, test, offline, microphone or fault.
      default:
        - action: persistent_notification.create
          data:
            title: "{{ title }}"
            message: "{{ message }}"
      selector:
        action:
    alarm:
      name: Alarm
      description: Also run for a real scream of the last minute, such as a siren or the lights.
      default: []
      selector:
        action:
    offline_for:
      name: Offline for
      description: Longer than a restart of the sensor or the broker takes.
      default: { minutes: 2 }
      selector:
        duration:
    problem_for:
      name: Problem for
      description: How long a microphone problem or a fault must last.
      default: { seconds: 20 }
      selector:
        duration:

# After an outage, a whole backlog arrives at once.
mode: parallel
max: 1000

triggers:
  - id: alert
    trigger: state
    entity_id: !input scream
    not_to: [unavailable, unknown]
  - id: offline
    trigger: state
    entity_id: !input microphone
    to: unavailable
    for: !input offline_for
  # A sensor that went away while the hub was down never changes to unavailable.
  - id: start
    trigger: homeassistant
    event: start
  - id: microphone
    trigger: state
    entity_id: !input microphone
    to: "on"
    for: !input problem_for
  - id: fault
    trigger: state
    entity_id: !input fault
    to: "on"
    for: !input problem_for

conditions:
  # The entity has already dropped repeats. On its return from unavailable it shows its last event
  # again, which is news only if it arrived in the meantime.
  - condition: template
    value_template: >-
      {% if trigger.id != 'alert' %} true
      {% elif not trigger.from_state or not trigger.to_state %} false
      {% elif trigger.from_state.state == 'unavailable' %}
        {{ as_datetime(trigger.to_state.state) > trigger.from_state.last_changed }}
      {% else %} {{ trigger.to_state.state != trigger.from_state.state }}
      {% endif %}

variables:
  microphone: !input microphone

actions:
  - if: "{{ trigger.id == 'start' }}"
    then:
      - wait_template: "{{ states(microphone) != 'unavailable' }}"
        timeout: !input offline_for
      - if: "{{ wait.completed }}"
        then:
          - stop: The sensor is there.
  - variables:
      place: "{{ device_attr(microphone, 'name_by_user') or device_attr(microphone, 'name') }}"
      kind: >-
        {% if trigger.id == 'alert' %}
          {% set alert = trigger.to_state.attributes %}
          {{ 'test' if alert.event_type == 'test'
             else 'late' if alert.event_type == 'scream_late' or alert.delay_s > 5 else 'scream' }}
        {% else %} {{ 'offline' if trigger.id == 'start' else trigger.id }}
        {% endif %}
      title: >-
        {{ {'scream': 'Scream', 'late': 'Late alert', 'test': 'Test alert',
            'offline': 'Sensor offline', 'microphone': 'Sensor cannot hear',
            'fault': 'Sensor fault'}[kind] }}: {{ place }}
      message: >-
        {% if trigger.id == 'alert' %}
          {% set alert = trigger.to_state.attributes %}
          {% set heard = as_local(as_datetime(alert.time)) %}
          {% if kind == 'test' %} This is a test. Nobody screamed.
          {% elif kind == 'late' %}
            A scream was heard on {{ heard.strftime('%d %b at %H:%M:%S') }}. This alert arrived late.
          {% else %} A scream was heard at {{ heard.strftime('%H:%M:%S') }}.
          {% endif %}
        {% elif kind == 'offline' %} The sensor is offline, so no scream is being reported.
        {% else %} The sensor says: {{ trigger.to_state.attributes.cause }}
        {% endif %}
  # Neither may wait for the other, or fail because of it.
  - parallel:
      - sequence: !input notify
      - if: "{{ trigger.id == 'alert' and trigger.to_state.attributes.event_type == 'scream' }}"
        then: !input alarm
