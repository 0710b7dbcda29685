"""Runs the original model on the samples."""

import exchange
import source

exchange.answer(source.load(exchange.settings()).run, timed=False)
