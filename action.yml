name: hullwright check
description: Rehearses a change to Kubernetes manifests, charts, Flux or Argo CD files on a throw-away API server.

inputs:
  directory:
    description: The project's folder in the checkout.
    default: .
  base:
    description: The branch, tag or commit to compare with. By default, what the event changes.
    default: ""
  arguments:
    description: More arguments for `hullwright check`, one on each line.
    default: ""
  program:
    description: A hullwright that is installed already, by name or path.
    default: ""
  cache:
    description: Whether downloaded programs and charts, and renders, are kept between runs.
    default: "true"
  comment:
    description: Whether the report is kept in one comment on the pull request. That needs the permission to write to pull requests.
    default: "true"
  token:
    description: The token that writes the comment.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    # First, because other actions' steps change what `github.action_*` mean.
    - id: this
      shell: bash
      env:
        ACTION_REPOSITORY: ${{ github.action_repository }}
        ACTION_REF: ${{ github.action_ref }}
      run: '"$GITHUB_ACTION_PATH/scripts/action/identify" >>"$GITHUB_OUTPUT"'

    - id: program
      if: inputs.program == ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/hullwright/bin
        key: hullwright-program-${{ steps.this.outputs.key }}
    - if: inputs.program == '' && steps.program.outputs.cache-hit != 'true'
      shell: bash
      env:
        RELEASE: ${{ steps.this.outputs.release }}
        PREFIX: ${{ runner.temp }}/hullwright
      run: '"$GITHUB_ACTION_PATH/scripts/action/install"'
    - if: inputs.program == '' && steps.program.outputs.cache-hit != 'true'
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/hullwright/bin
        key: hullwright-program-${{ steps.this.outputs.key }}

    # Apart, because the programs are large and most changes bring a new render.
    - id: programs
      if: inputs.cache == 'true'
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/hullwright/cache/programs
        key: hullwright-programs-${{ steps.this.outputs.key }}
        restore-keys: hullwright-programs-${{ steps.this.outputs.key }}-
    - id: sources
      if: inputs.cache == 'true'
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/hullwright/cache/sources
        key: hullwright-sources-${{ steps.this.outputs.key }}
        restore-keys: hullwright-sources-${{ steps.this.outputs.key }}-

    - id: check
      shell: bash
      env:
        PROGRAM: ${{ inputs.program || format('{0}/hullwright/bin/hullwright', runner.temp) }}
        DIRECTORY: ${{ inputs.directory }}
        BASE: ${{ inputs.base }}
        ARGUMENTS: ${{ inputs.arguments }}
        BEFORE: ${{ github.event.before }}
        MERGE_GROUP_BASE: ${{ github.event.merge_group.base_sha }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        HULLWRIGHT_CACHE_DIR: ${{ runner.temp }}/hullwright/cache
      run: '"$GITHUB_ACTION_PATH/scripts/action/check"'

    # A step of its own, so that the token is not in the check's environment. A job that has timed out comes here too.
    - if: ${{ always() && inputs.comment == 'true' && github.event.pull_request.number }}
      shell: bash
      env:
        TOKEN: ${{ inputs.token }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        COMMIT: ${{ github.event.pull_request.head.sha }}
        POSITION: ${{ strategy.job-index }}
        REPORT: ${{ steps.check.outputs.report }}
        DIRECTORY: ${{ inputs.directory }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: '"$GITHUB_ACTION_PATH/scripts/action/comment"'

    # Also after a failed check, which is the one that is run again.
    - id: downloads
      if: ${{ !cancelled() && inputs.cache == 'true' }}
      shell: bash
      env:
        HULLWRIGHT_CACHE_DIR: ${{ runner.temp }}/hullwright/cache
      run: '"$GITHUB_ACTION_PATH/scripts/action/downloads" >>"$GITHUB_OUTPUT"'
    - if: >-
        !cancelled() && steps.downloads.outputs.programs != ''
        && !endsWith(steps.programs.outputs.cache-matched-key, steps.downloads.outputs.programs)
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/hullwright/cache/programs
        key: hullwright-programs-${{ steps.this.outputs.key }}-${{ steps.downloads.outputs.programs }}
    - if: >-
        !cancelled() && steps.downloads.outputs.sources != ''
        && !endsWith(steps.sources.outputs.cache-matched-key, steps.downloads.outputs.sources)
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/hullwright/cache/sources
        key: hullwright-sources-${{ steps.this.outputs.key }}-${{ steps.downloads.outputs.sources }}
