"""The sample grid that everything keeps time by."""

SAMPLE_RATE = 16_000
FRAME_SAMPLES = 400
HOP_SAMPLES = 160
FRAMES_PER_SECOND = SAMPLE_RATE // HOP_SAMPLES

# One decision is made each step.
STEP_FRAMES = 10
STEP_SAMPLES = STEP_FRAMES * HOP_SAMPLES
STEPS_PER_SECOND = SAMPLE_RATE // STEP_SAMPLES

# The most that is analysed at once: enough to spread NumPy's call overhead.
BATCH_SAMPLES = 40 * STEP_SAMPLES

# Samples before a step that its first frame reaches back to; the last is for pre-emphasis.
LEAD_SAMPLES = FRAME_SAMPLES - HOP_SAMPLES + 1
