# The built-in task templates. Whatever comes from a push reaches them only as a quoted variable.

git-clone:
  tools: [git]
  secrets: [DIRECTOR_CLONE_URL]
  timeout: 300
  retries: 2
  artifacts: [.]
  env: {GIT_TERMINAL_PROMPT: "0"}
  run: |
    git -c init.defaultBranch=main init --quiet
    if git fetch --quiet --depth 1 -- "$DIRECTOR_CLONE_URL" "${DIRECTOR_COMMIT:-$DIRECTOR_REF}"; then
      commit=FETCH_HEAD
    else
      # A short hash, or a server that hands out no commit by its hash.
      commit=${DIRECTOR_COMMIT:?the ref could not be fetched}
      git fetch --quiet --tags -- "$DIRECTOR_CLONE_URL" '+refs/heads/*:refs/remotes/origin/*'
    fi
    git checkout --quiet --detach "$commit"
    echo "commit=$(git rev-parse HEAD)" >> "$DIRECTOR_OUTPUT"
    git log -1 --format='%H %s'

maven-test:
  <<: &maven
    tools: [mvn]
    retries: 2
    no_retry_on:
      - COMPILATION ERROR
      - Compilation failure
      - There (are|was a|were) test failures?
      - 'Tests run: \d+, Failures: [1-9]'
      - there is no POM in this directory
  timeout: 900
  reports: ["**/target/surefire-reports/TEST-*.xml"]
  run: [mvn, --batch-mode, --no-transfer-progress, --update-snapshots, test]

maven-build:
  <<: *maven
  timeout: 1200
  artifacts: ["**/target/*.[jwe]ar"]
  run: [mvn, --batch-mode, --no-transfer-progress, --update-snapshots, -DskipTests, package]

integration-test:
  <<: *maven
  timeout: 1800
  reports: ["**/target/failsafe-reports/TEST-*.xml"]
  run: [mvn, --batch-mode, --no-transfer-progress, --update-snapshots,
        test-compile, "failsafe:integration-test", "failsafe:verify"]

artifact-publish:
  timeout: 300
  retries: 2
  publish: ["**/target/*.[jwe]ar", dist]
