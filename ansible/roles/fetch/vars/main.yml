---
# Only the recorder's own names become names on the controller.
__waitscope_name: '[0-9]{8}T[0-9]{6}Z[.]wsc\Z'
