name: shop
version: 2.0.1
on:
  trigger: push
  branches: [main, release/*]
stages:
  clone:       {type: git-clone, timeout: 60, retries: 3}
  test:        {type: maven-test, needs: [clone], timeout: 600}
  build:       {type: maven-build, needs: [clone], timeout: 600}
  integration: {type: integration-test, needs: [test, build], timeout: 900}
  publish:     {type: artifact-publish, needs: [integration], retries: 2}
resources:
  default: {cpu: 1, memory: 1Gi}
