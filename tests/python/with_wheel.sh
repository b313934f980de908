#!/usr/bin/env bash
# Installs the wheel in a new virtual environment, and runs pytest there with these arguments.
set -euo pipefail
environment=$TEST_TMPDIR/environment
export HOME=$TEST_TMPDIR PYTHONDONTWRITEBYTECODE=1
/usr/bin/python3 -m venv --system-site-packages --without-pip "$environment"
"$environment/bin/python" -m pip install --quiet --no-index python/wheel/*.whl

status=0
"$environment/bin/python" -m pytest --quiet -p no:cacheprovider --basetemp="$TEST_TMPDIR/scratch" \
  --junitxml="$XML_OUTPUT_FILE" "$@" || status=$?
# Tests are counted by line.
sed --in-place 's/></>\n</g' "$XML_OUTPUT_FILE"
exit "$status"
