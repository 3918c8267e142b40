# hooklane director run examples/director/hello.yaml
name: hello
version: 1.0
stages:
  write:
    run: mkdir site && echo "Hello from $DIRECTOR_RUN" > site/index.txt
    artifacts: [site]
  check:
    needs: [write]
    run: grep Hello site/index.txt
  pack:
    needs: [write]
    run: mkdir dist && tar -czvf dist/site.tar.gz site
    artifacts: [dist]
  ship:
    type: artifact-publish
    needs: [check, pack]
