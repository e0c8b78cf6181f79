# Replace "kitchen" with your sensor's name, as it appears in its entity ids.
type: vertical-stack
cards:
  - type: entities
    title: Kitchen
    show_header_toggle: false
    state_color: true
    entities:
      - { entity: binary_sensor.kitchen_screaming, name: Screaming }
      - { entity: binary_sensor.kitchen_microphone_problem, name: Microphone }
      - { entity: binary_sensor.kitchen_fault, name: Health }
      - { entity: number.kitchen_sensitivity, name: Sensitivity }
      - { entity: switch.kitchen_mute, name: Mute }
      - { entity: button.kitchen_send_test_alert, name: Test alert }
      - { entity: button.kitchen_that_was_not_a_scream, name: The last alert was false }
      - { entity: button.kitchen_undo_last_mark, name: Undo }
      - { entity: sensor.kitchen_calibration_reply, name: Reply }
  # The last five alerts of any sound; with `evidence.send_to_hub`, the last spectrogram and clip.
  - type: markdown
    content: |
      {% for alert in (state_attr('sensor.kitchen_recent_alerts', 'alerts') or [])[-5:] | reverse -%}
      - {{ as_timestamp(alert.time) | timestamp_custom('%a %H:%M:%S') }}
      {{- ' ' ~ alert.event_type | replace('_', ' ') }}
      {{- ', %.1f s' % alert.duration_s if alert.duration_s }}
      {{- ', marked false' if alert.get('false_alarm') }}
      {% else -%}
      No alert in the last day.
      {% endfor %}
      {% if has_value('image.kitchen_spectrogram') -%}
      ![Spectrogram]({{ state_attr('image.kitchen_spectrogram', 'entity_picture') }})
      {% endif %}
      {# The clip opens as a page of Home Assistant. Set this only if you trust every broker login. #}
      {% set link_clip = false %}
      {% if link_clip and has_value('image.kitchen_clip') -%}
      [Listen]({{ state_attr('image.kitchen_clip', 'entity_picture') }})
      {% endif %}
  - type: glance
    entities:
      - { entity: sensor.kitchen_people_talking, name: Talking }
      - { entity: sensor.kitchen_men_talking, name: Men }
      - { entity: sensor.kitchen_women_talking, name: Women }
      - { entity: sensor.kitchen_sound_level, name: Level }
  - type: history-graph
    hours_to_show: 24
    entities:
      - { entity: binary_sensor.kitchen_screaming, name: Screaming }
      - { entity: sensor.kitchen_scream_score, name: Scream score }
