#!/usr/bin/env bash
exec tests/python/with_wheel.sh tests/python --ignore=tests/python/test_gpu.py
