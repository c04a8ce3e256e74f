name: Test on Windows
description: Runs the tests in `tests/windows` on the runner itself

inputs:
  packager:
    description: The path of `packager.exe` in the workspace
    required: true

runs:
  using: composite
  steps:
    - uses: mamba-org/setup-micromamba@v2
    - shell: pwsh
      env:
        PACKAGER: ${{ inputs.packager }}
      run: .ci/windows/test-natively.ps1 $env:PACKAGER
