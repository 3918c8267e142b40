"""The one writer of the `endpoints` table: every change is a command that it applies in order."""
