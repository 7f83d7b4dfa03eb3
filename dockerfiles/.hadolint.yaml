failure-threshold: style
ignored:
  - DL3008 # Ubuntu drops a package's older versions, so a pin would break the build.
  - DL3013 # The same for build tools, which need only a range.
  - DL3067 # The stages that are copied whole hold only a source tree or a wheel.
  - DL4006 # No pipe here hides a failure that matters.
  - SC2016 # Those variables are for an inner shell.
