blueprint:
  name: Earshot alerts
  description: >-
    Rings phones through Do Not Disturb until someone acknowledges. Also notifies other sounds,
    missed alerts, mutes, faults and their recovery. Create one automation for each sensor.
  domain: automation
  homeassistant:
    min_version: 2025.4.0
  input:
    scream:
      name: Scream
      description: The sensor's Scream event. Its other sounds are found automatically.
      selector:
        entity:
          filter: { integration: mqtt, domain: event }
    microphone:
      name: Microphone problem
      description: The same sensor's Microphone problem.
      selector: &problem_selector
        entity:
          filter: { integration: mqtt, domain: binary_sensor, device_class: problem }
    fault:
      name: Fault
      description: The same sensor's Fault.
      selector: *problem_selector
    phones:
      name: Phones
      description: Each must have a different device name in its companion app.
      default: []
      selector: &phone_selector
        device:
          filter: { integration: mobile_app }
          multiple: true
    escalation_phones:
      name: Escalation phones
      description: These also ring if nobody has acknowledged in time.
      default: []
      selector: *phone_selector
    urgency:
      name: Urgency
      description: Any sound not listed here, including one that you added, notifies once.
      collapsed: true
      input:
        ringing_sounds:
          name: Ring for
          default: [scream, smoke_alarm]
          selector: &sound_selector
            select:
              options: [scream, smoke_alarm, glass_break, baby_cry, dog_bark]
              multiple: true
              custom_value: true
        silent_sounds:
          name: Notify silently for
          description: Only after 10 minutes without that sound.
          default: [dog_bark]
          selector: *sound_selector
        ignored_sounds:
          name: Ignore
          default: []
          selector: *sound_selector
        speak:
          name: Speak on Android
          description: >-
            Also speak each ring at full volume. Some phones are otherwise silent in silent mode.
          default: true
          selector:
            boolean:
    timing:
      name: Timing
      collapsed: true
      input:
        ring_every:
          name: Ring every
          default: { seconds: 30 }
          selector: &duration_selector
            duration:
        escalate_after:
          name: Escalate after
          default: { minutes: 2 }
          selector: *duration_selector
        ring_for:
          name: Stop ringing after
          description: A phone accepts 500 notifications a day.
          default: { minutes: 30 }
          selector: *duration_selector
        offline_for:
          name: Offline for
          description: Longer than a restart of the sensor or the broker takes.
          default: { minutes: 2 }
          selector: *duration_selector
        problem_for:
          name: Problem for
          description: How long a microphone problem, a fault or a recovery must last.
          default: { seconds: 20 }
          selector: *duration_selector
    extras:
      name: Extras
      collapsed: true
      input:
        clip:
          name: Clip
          description: >-
            The sensor's Clip, for a Listen button. It opens as a page of Home Assistant, so pick it
            only if you trust every login on the broker.
          default: ""
          selector:
            entity:
              filter: { integration: mqtt, domain: image }
        notify:
          name: Notify
          description: >-
            Also run once for each notification but silent sounds. Use {{ title }} and
            {{ message }}. {{ kind }} is scream, late, sound, test, offline, microphone, fault, mute
            or recovery.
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

# Runs share no variables. They signal one another with `earshot_blueprint` events, whose
# `automation` is this automation and whose `type` is one of:
#   push         send a notification to `phones`
#   problem      notify the problem `kind`
#   superseded   a newer run has taken over `key`, so the run that waits on that key must end
mode: parallel
max: 1000
trace:
  stored_traces: 30

triggers:
  - id: live
    trigger: state
    entity_id: !input scream
    not_from: [unavailable]
    not_to: [unavailable, unknown]
  - id: live
    trigger: mqtt
    topic: earshot/+/sound
    qos: 1
  # A backlog can arrive while the Scream entity is still unavailable.
  - id: live
    trigger: mqtt
    topic: earshot/+/scream
    qos: 1
  # Retained, so it also arrives after Home Assistant has started or reconnected.
  - id: recent
    trigger: mqtt
    topic: earshot/+/recent
    qos: 1
  - id: offline
    trigger: state
    entity_id: !input microphone
    to: unavailable
    for: !input offline_for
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
  - id: added_fault
    trigger: state
    entity_id: !input fault
    attribute: cause
    for: !input problem_for
  - id: mute
    trigger: state
    entity_id: !input microphone
    attribute: muted_until
  - id: start
    trigger: homeassistant
    event: start
  - id: button
    trigger: event
    event_type: mobile_app_notification_action
  - id: problem
    trigger: event
    event_type: earshot_blueprint
    event_data: { type: problem }
  - id: push
    trigger: event
    event_type: earshot_blueprint
    event_data: { type: push }

variables:
  microphone: !input microphone
  fault: !input fault
  phones: !input phones
  escalation_phones: !input escalation_phones
  ringing_sounds: !input ringing_sounds
  silent_sounds: !input silent_sounds
  ignored_sounds: !input ignored_sounds
  speak: !input speak
  escalate_after: !input escalate_after
  ring_for: !input ring_for
  clip: !input clip
  entities: "{{ device_entities(device_id(microphone) or '') }}"
  spectrogram: "{{ entities | select('match', 'image.*spectrogram') | first | default('') }}"
  sensor_name: "{{ device_attr(microphone, 'name_by_user') or device_attr(microphone, 'name') }}"
  topic_prefix: >-
    {{ (device_attr(microphone, 'identifiers') or []) | map('last') | first | default('')
       | regex_replace('^earshot_', 'earshot/') }}
  # Begins each tag and each button's action. iOS limits a tag to 64 bytes.
  tag_prefix: "earshot-{{ (device_id(microphone) or '')[:8] }}"

conditions:
  - condition: template
    value_template: >-
      {% if trigger.platform == 'mqtt' and not trigger.topic.startswith(topic_prefix ~ '/') %}
        false
      {% elif trigger.id == 'live' %}
        {# Only a prompt first copy. `recent` supplies the others, but only for a day. #}
        {% set alert = trigger.to_state.attributes if trigger.platform == 'state'
                       else trigger.payload_json | default({}) %}
        {% if 'id' not in alert or alert.get('probe') %} false
        {% elif alert.delay_s > 86400 %} {{ trigger.platform == 'mqtt' }}
        {% else %}
          {{ ((trigger.from_state is not none) if trigger.platform == 'state'
              else trigger.topic.endswith('/sound'))
             and alert.delay_s <= 5 and not alert.get('repeat')
             and not alert.event_type.endswith('_late') }}
        {% endif %}
      {% elif trigger.id == 'recent' %}
        {{ trigger.payload_json is defined }}
      {% elif trigger.id == 'added_fault' %}
        {% set before = trigger.from_state and trigger.from_state.attributes.get('cause') %}
        {% set after = trigger.to_state and trigger.to_state.attributes.get('cause') %}
        {{ (before and after and after.count('; ') > before.count('; ')) is true }}
      {% elif trigger.id == 'mute' %}
        {{ state_attr(microphone, 'muted_until') is not none }}
      {% elif trigger.id == 'button' %}
        {{ (trigger.event.data.get('action') | string).startswith(tag_prefix ~ ':') }}
      {% elif trigger.id in ['problem', 'push'] %}
        {# Not in `event_data`, since `this` is none while a reload attaches the triggers. #}
        {{ trigger.event.data.automation == this.entity_id }}
      {% else %} true
      {% endif %}

actions:
  - choose:
      - alias: Notify one live alert, or one digest of the alerts that nobody was told about
        conditions:
          - { condition: trigger, id: [live, recent] }
        sequence:
          - variables:
              # An id stays inside a mapping, since a variable of digits would become a number.
              alerts: >-
                {% set result = namespace(alerts=[]) %}
                {% set received = [trigger.to_state.attributes] if trigger.platform == 'state'
                                  else [trigger.payload_json] if trigger.id == 'live'
                                  else trigger.payload_json.alerts %}
                {% for alert in received if not alert.get('notified') %}
                  {% set sound = alert.event_type | regex_replace('_late$', '') %}
                  {% set age_s = alert.delay_s if trigger.id == 'live'
                                 else as_timestamp(now()) - as_timestamp(alert.time) %}
                  {# A slow start arms automations minutes after an entity took the alert live. #}
                  {% set arrived_live = entities | select('is_state_attr', 'id', alert.id)
                       | select('is_state_attr', 'event_type', sound) | list | count > 0 %}
                  {% set result.alerts = result.alerts + [{
                       'id': alert.id, 'sound': sound, 'time': alert.time, 'age_s': age_s,
                       'detected_at': as_timestamp(now()) - age_s,
                       'rings': (sound in ringing_sounds or sound == 'test')
                                and age_s <= (600 if arrived_live else 60)}] %}
                {% endfor %}
                {{ result.alerts }}
              is_expired: "{{ trigger.id == 'live' and alerts[0].age_s > 86400 }}"
              is_live: "{{ trigger.id == 'live' and not is_expired }}"
              debounce_key: "{{ 'expired ' ~ alerts[0].sound if is_expired else 'recent' }}"
          - event: earshot_blueprint
            event_data: &debounce_event
              automation: "{{ this.entity_id }}"
              type: superseded
              key: "{{ debounce_key }}"
          - condition: "{{ alerts | count > 0 }}"
          - alias: Wait for the rest of a backlog, and for `recent` to show what was just notified
            if: "{{ not is_live }}"
            then:
              - wait_for_trigger:
                  - { trigger: event, event_type: earshot_blueprint, event_data: *debounce_event }
                timeout: 3
              - if: "{{ wait.trigger is not none }}"
                then:
                  - stop: A newer message supersedes this one.
          - variables:
              reported: "{{ alerts | rejectattr('sound', 'in', ignored_sounds) | list }}"
              # The alert that sets the title, the urgency and the buttons.
              alert: >-
                {{ (reported | selectattr('rings') | rejectattr('sound', 'eq', 'test') | list
                    or reported | selectattr('rings') | list
                    or reported | rejectattr('sound', 'in', silent_sounds) | list
                    or reported or alerts) | last }}
              urgency: >-
                {% set previous = entities | map('state_attr', 'alerts') | select | first
                     | default([]) | selectattr('event_type', 'eq', alert.sound)
                     | rejectattr('id', 'in', alerts | map(attribute='id') | list)
                     | map(attribute='time') | map('as_timestamp') | max | default(0) %}
                {{ 'ignored' if not reported else 'ring' if alert.rings
                   else 'normal' if alert.sound not in silent_sounds
                   else 'silent' if as_timestamp(alert.time) - previous > 600 else 'ignored' }}
              kind: >-
                {% set sounds = reported | map(attribute='sound') | list %}
                {{ ('scream' if is_live else 'late') if 'scream' in sounds
                   else 'test' if alert.sound == 'test' else 'sound' }}
              label: >-
                {{ 'Test alert' if alert.sound == 'test'
                   else alert.sound | replace('_', ' ') | capitalize }}
              title: "{{ label if is_live or alert.rings else 'Late alert' }}: {{ sensor_name }}"
              message: >-
                {% set time = as_local(as_datetime(alert.time)) %}
                {% if alert.sound == 'test' %} This is a test. Nobody screamed.
                {%- else %} {{ 'A scream' if alert.sound == 'scream' else label }} was heard
                  {{- time.strftime(' at %H:%M:%S' if is_live else ' on %d %b at %H:%M:%S') }}.
                {%- endif %}
                {%- if reported | count > 1 %} {{ reported | count }}
                  {{- ' or more' if trigger.payload_json.alerts | count >= 50 }} alerts arrived late:
                  {%- for sound, group in reported | groupby('sound') %} {{ group | count }}
                    {{- ' ' ~ sound | replace('_', ' ') ~ ('.' if loop.last else ',') }}
                  {%- endfor %}
                {%- elif not is_live %} This alert arrived late.
                {%- endif %}
                {{- ' The history may hold more.' if is_expired }}
              tag: "{{ tag_prefix }}-{{ alert.sound }}"
          # No branch may wait for another, or fail because of it.
          - parallel:
              - alias: Tell the sensor, which remembers it across restarts of Home Assistant
                sequence:
                  - &publish_notified
                    action: mqtt.publish
                    continue_on_error: true
                    data:
                      topic: "{{ topic_prefix }}/set/notified"
                      payload: "{{ alerts | map(attribute='id') | join(' ') }}"
                      qos: 1
                  - delay: 1
                  - alias: A sensor that went offline may have missed that, and cannot update `recent`
                    condition: "{{ not has_value(microphone) }}"
                  - { event: earshot_blueprint, event_data: *debounce_event }
                  - wait_template: "{{ has_value(microphone) }}"
                    timeout: { days: 1 }
                  - *publish_notified
              - if: "{{ urgency in ['ring', 'normal'] }}"
                then: !input notify
              - if: >-
                  {{ alerts | selectattr('sound', 'eq', 'scream') | selectattr('age_s', 'le', 60)
                     | list | count > 0 }}
                then: !input alarm
              - alias: Ring until acknowledged
                if: "{{ urgency == 'ring' and phones + escalation_phones != [] }}"
                then:
                  - variables:
                      start_time: "{{ as_timestamp(now()) }}"
                  - repeat:
                      sequence:
                        - variables:
                            recipients: >-
                              {{ phones + escalation_phones if as_timestamp(now()) - start_time
                                 >= timedelta(**escalate_after).total_seconds() else phones }}
                            # iOS cannot replace a critical notification, and clears only the last
                            # with a tag. So each ring has its own tag, and clears the one before.
                            ring_tag: "{{ tag_prefix }}-{{ alert.id }}-"
                        - event: earshot_blueprint
                          event_data:
                            <<: &push { automation: "{{ this.entity_id }}", type: push }
                            phones: "{{ recipients }}"
                            urgency: ring
                            tag: "{{ ring_tag ~ repeat.index }}"
                            title: "{{ title }}"
                            message: "{{ message }}"
                            alert: "{{ alert }}"
                        - alias: A later alert of this sound rang once, and leaves the rest to this run
                          if: "{{ not repeat.first }}"
                          then:
                            - event: earshot_blueprint
                              event_data: &ring_event
                                automation: "{{ this.entity_id }}"
                                type: superseded
                                key: "ring {{ alert.sound }}"
                            - event: earshot_blueprint
                              event_data:
                                <<: *push
                                phones: "{{ recipients }}"
                                urgency: clear
                                tag: "{{ ring_tag ~ (repeat.index - 1) }}"
                        - wait_for_trigger:
                            - trigger: event
                              event_type: earshot_blueprint
                              event_data: *ring_event
                          timeout: !input ring_every
                        - if: "{{ wait.trigger is not none }}"
                          then:
                            - event: earshot_blueprint
                              event_data:
                                <<: *push
                                phones: "{{ recipients }}"
                                urgency: clear
                                tag: "{{ ring_tag ~ repeat.index }}"
                      until: >-
                        {{ wait.trigger is not none or as_timestamp(now()) - start_time
                           >= timedelta(**ring_for).total_seconds() }}
              - alias: Notify once, then silently give the duration and the clip
                if: "{{ urgency != 'ignored' and phones != [] }}"
                then:
                  - if: "{{ urgency != 'ring' }}"
                    then:
                      - event: earshot_blueprint
                        event_data:
                          <<: &single_push
                            <<: *push
                            phones: "{{ phones }}"
                            tag: "{{ tag }}"
                            title: "{{ title }}"
                            message: "{{ message }}"
                            alert: "{{ alert }}"
                          urgency: "{{ urgency }}"
                  - condition: "{{ is_live and alert.sound != 'test' }}"
                  - wait_template: >-
                      {{ entities | map('state_attr', 'alerts') | select | first | default([])
                         | selectattr('id', 'eq', alert.id) | selectattr('duration_s', 'number')
                         | list | count > 0 }}
                    timeout: { hours: 1 }
                    continue_on_timeout: false
                  - variables:
                      end_time: "{{ as_timestamp(now()) }}"
                  - alias: The clip follows the sound's end, or its alert by at most 60 s
                    wait_template: >-
                      {{ not clip or as_timestamp(states(clip), 0)
                         > min(end_time - 1, alert.detected_at + 57) }}
                    timeout: 35
                  - event: earshot_blueprint
                    event_data:
                      <<: *single_push
                      urgency: silent

      - alias: Notify a problem, then its recovery
        conditions:
          - { condition: trigger, id: [offline, microphone, fault, added_fault, mute, problem] }
        sequence:
          - variables:
              kind: >-
                {{ trigger.event.data.kind if trigger.id == 'problem'
                   else 'fault' if trigger.id == 'added_fault' else trigger.id }}
              problem: "{{ kind }}"
              entity: "{{ fault if kind == 'fault' else microphone }}"
              title: >-
                {{ {'offline': 'Sensor offline', 'microphone': 'Sensor cannot hear',
                    'fault': 'Sensor fault', 'mute': 'Sensor muted'}[kind] }}: {{ sensor_name }}
              message: >-
                {% if kind == 'offline' %} The sensor is offline, so no scream is being reported.
                {% elif kind == 'mute' %} No sound is reported until
                  {{- as_timestamp(state_attr(entity, 'muted_until'), 0)
                      | timestamp_custom(' %d %b at %H:%M') }}.
                {% else %} The sensor says: {{ state_attr(entity, 'cause') }}
                {% endif %}
          - event: earshot_blueprint
            event_data: &problem_event
              automation: "{{ this.entity_id }}"
              type: superseded
              key: "{{ problem }}"
          - event: earshot_blueprint
            event_data: &problem_push
              <<: *push
              phones: "{{ phones }}"
              urgency: normal
              tag: "{{ tag_prefix }}:{{ problem }}"
              title: "{{ title }}"
              message: "{{ message }}"
          - parallel:
              - sequence: !input notify
              - sequence:
                  - wait_for_trigger:
                      - { trigger: event, event_type: earshot_blueprint, event_data: *problem_event }
                      - trigger: template
                        value_template: >-
                          {{ has_value(entity) and (problem == 'offline'
                             or (not state_attr(entity, 'muted_until') if problem == 'mute'
                                 else is_state(entity, 'off'))) }}
                        for: !input problem_for
                  - condition: "{{ wait.trigger.platform == 'template' }}"
                  - variables:
                      kind: recovery
                      title: >-
                        {{ {'offline': 'Sensor online', 'microphone': 'Sensor hears again',
                            'fault': 'Sensor fault cleared', 'mute': 'Sensor unmuted'}[problem]
                        }}: {{ sensor_name }}
                      message: >-
                        {{ {'offline': 'The sensor is connected again.',
                            'microphone': 'The microphone problem has ended.',
                            'fault': 'The sensor reports no fault.',
                            'mute': 'The mute has ended.'}[problem] }}
                  - { event: earshot_blueprint, event_data: *problem_push }
                  - sequence: !input notify

      - alias: Find the problems that began before the triggers were armed
        conditions:
          - { condition: trigger, id: start }
        sequence:
          - variables:
              start_time: "{{ as_timestamp(now()) }}"
          - parallel:
              - sequence:
                  - condition: "{{ state_attr(microphone, 'muted_until') is not none }}"
                  - event: earshot_blueprint
                    event_data: { automation: "{{ this.entity_id }}", type: problem, kind: mute }
              - sequence:
                  - delay: !input offline_for
                  - condition: >-
                      {{ is_state(microphone, 'unavailable')
                         and as_timestamp(states[microphone].last_changed) <= start_time }}
                  - event: earshot_blueprint
                    event_data: { automation: "{{ this.entity_id }}", type: problem, kind: offline }
              - sequence:
                  - delay: !input problem_for
                  - repeat:
                      for_each: [microphone, fault]
                      sequence:
                        - condition: >-
                            {% set entity = fault if repeat.item == 'fault' else microphone %}
                            {{ is_state(entity, 'on')
                               and as_timestamp(states[entity].last_changed) <= start_time }}
                        - event: earshot_blueprint
                          event_data:
                            automation: "{{ this.entity_id }}"
                            type: problem
                            kind: "{{ repeat.item }}"

      # The action carries all that is needed, so a button still works after a restart.
      - alias: Handle Acknowledge and Not a scream
        conditions:
          - { condition: trigger, id: button }
        sequence:
          - variables:
              button: >-
                {{ dict(zip(['prefix', 'verb', 'sound', 'id', 'tag'],
                            trigger.event.data.action.split(':'))) }}
          - event: earshot_blueprint
            event_data:
              automation: "{{ this.entity_id }}"
              type: superseded
              key: "ring {{ button.sound }}"
          - event: earshot_blueprint
            event_data:
              <<: *push
              urgency: clear
              phones: "{{ phones + escalation_phones }}"
              tag: "{{ button.tag }}"
          - condition: "{{ button.verb == 'false_alarm' }}"
          - action: mqtt.publish
            continue_on_error: true
            data:
              topic: "{{ topic_prefix }}/set/not_a_scream"
              payload: "{{ button.id }}"
              qos: 1
          - wait_template: "{{ entities | map('states') | select('match', button.id) | list != [] }}"
            timeout: 60
          - event: earshot_blueprint
            event_data:
              <<: *push
              phones: "{{ phones }}"
              urgency: silent
              tag: "{{ tag_prefix }}:reply"
              title: "False alarm: {{ sensor_name }}"
              message: >-
                {{ entities | map('states') | select('match', button.id) | first
                   | default('The sensor did not reply, and may have learned nothing.')
                   | regex_replace('^' ~ button.id ~ '\W*', '') }}

      # One run for each phone, so that a slow or deleted phone affects no other.
      - alias: Send a notification
        conditions:
          - { condition: trigger, id: push }
          - "{{ trigger.event.data.phones != [] }}"
        sequence:
          - variables:
              push: "{{ dict(trigger.event.data) }}"
              phone: "{{ {'id': push.phones[0]} }}"
              alert: "{{ push.get('alert', {}) }}"
          - event: earshot_blueprint
            event_data:
              <<: *push
              phones: "{{ push.phones | reject('eq', phone.id) | list }}"
              urgency: "{{ push.urgency }}"
              tag: "{{ push.tag }}"
              title: "{{ push.get('title') }}"
              message: "{{ push.get('message') }}"
              alert: "{{ alert }}"
          - condition: "{{ device_attr(phone.id, 'name') is not none }}"
          - variables:
              # The mobile_app device action calls this action, but takes only one fixed device.
              notify_action: "notify.{{ slugify('mobile_app_' ~ device_attr(phone.id, 'name')) }}"
              is_apple: "{{ device_attr(phone.id, 'manufacturer') == 'Apple' }}"
          - if: "{{ push.urgency == 'clear' }}"
            then:
              - action: "{{ notify_action }}"
                data:
                  message: clear_notification
                  data: { tag: "{{ push.tag }}", priority: high }
              - stop: Cleared.
          - alias: The spectrogram follows its alert
            wait_template: >-
              {{ not alert or alert.sound == 'test' or not spectrogram
                 or as_timestamp(states(spectrogram), 0) > alert.detected_at - 1 }}
            timeout: 1
          - variables:
              duration_s: >-
                {{ entities | map('state_attr', 'alerts') | select | first | default([])
                   | selectattr('id', 'eq', alert.get('id')) | map(attribute='duration_s')
                   | first | default(none) }}
              # Each image entity holds the last alert's image, which may be another alert's.
              has_spectrogram: >-
                {{ alert != {} and spectrogram != ''
                   and -1 < as_timestamp(states(spectrogram), 0) - alert.detected_at < 10 }}
              has_clip: >-
                {{ alert != {} and clip != '' and min(duration_s or 60, 60) - 3
                   < as_timestamp(states(clip), 0) - alert.detected_at < 70 }}
              buttons: >-
                {% set suffix = [alert.get('sound'), alert.get('id'), push.tag] | join(':') %}
                {{ ([{'action': tag_prefix ~ ':acknowledge:' ~ suffix, 'title': 'Acknowledge'}]
                    if push.urgency == 'ring' else [])
                   + ([{'action': tag_prefix ~ ':false_alarm:' ~ suffix,
                        'title': 'Not a scream' if alert.sound == 'scream' else 'False alarm'}]
                      if alert and alert.sound != 'test' else [])
                   + ([{'action': 'URI', 'title': 'Listen',
                        'uri': state_attr(clip, 'entity_picture')}] if has_clip else []) }}
              # `ttl: 0` drops a push for a phone that is offline, so only rings, which repeat, use it.
              urgency_data:
                ring:
                  push: { sound: { name: default, critical: 1, volume: 1.0 } }
                  ttl: 0
                  priority: high
                  channel: alarm_stream
                  importance: high
                normal:
                  push: { sound: default, interruption-level: time-sensitive }
                  priority: high
                  channel: Earshot
                  importance: high
                silent:
                  push: { sound: none, interruption-level: passive }
                  channel: Earshot silent
                  importance: low
          - action: "{{ notify_action }}"
            data:
              title: "{{ push.title }}"
              message: >-
                {{ push.message }}
                {{- ' It lasted %.1f s.' % duration_s if duration_s and alert.sound != 'test' }}
              data: >-
                {{ dict(urgency_data[push.urgency], tag=push.tag, actions=buttons,
                        **({'image': '/api/image_proxy/' ~ spectrogram} if has_spectrogram else {}))
                }}
          - condition: "{{ push.urgency == 'ring' and speak and not is_apple }}"
          - action: "{{ notify_action }}"
            data:
              message: TTS
              data:
                ttl: 0
                priority: high
                media_stream: alarm_stream_max
                tts_text: "{{ push.title }}"
