"""The largest input that fleetdx accepts. Each limit is well above real use."""

MESSAGE_BYTES = 512 * 1024  # a reject carries the message, and must still fit in Kafka's default 1 MB
REQUEST_BYTES = 64 * 1024 * 1024
LINES_PER_REQUEST = 500_000
LINE_CHARACTERS = 4 * 1024 * 1024  # one line of a file, or a whole costs file
HELD_FILE_BYTES = 256 * 1024 * 1024  # a file that cannot be streamed: table text, a workbook, piped Parquet
WORKBOOK_CELLS = 10_000_000
READINGS_PER_CASE = 10_000
CODES_PER_CASE = 10_000
REVISIONS_PER_CASE = 10_000
OUTCOMES_PER_CASE = 1_000
CASE_BYTES = 64 * 1024 * 1024  # a case's size times its revisions
FAULTS_PER_OUTCOME = 100
NAME_CHARACTERS = 256  # ids, assets, readings, labels, codes and faults
NOTE_CHARACTERS = 10_000
LABELS_PER_READING = 10_000

ASSETS = 2_000_000  # in a feed; past it, the signals of a new name are refused
ASSET_CHARACTERS = 200  # in a feed, whose cases are named after their asset
READINGS_PER_ASSET = 500
CODES_PER_ASSET = 1_000
