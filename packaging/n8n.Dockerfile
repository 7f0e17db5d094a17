# n8n with the Tarry node. Build it from the root of the repository.
FROM node:24 AS build
WORKDIR /src
COPY integrations/n8n .
RUN npm ci --ignore-scripts && npm pack && mkdir /package && tar -xzf n8n-nodes-tarry-*.tgz -C /package --strip-components=1

FROM n8nio/n8n:2.41.1
USER root
COPY --from=build /package /opt/n8n-nodes-tarry
USER node
# ~/.n8n is a volume, so the node is copied in at each start and a rebuild upgrades it.
ENTRYPOINT ["tini", "--", "sh", "-c", "to=$HOME/.n8n/nodes/node_modules; mkdir -p $to && rm -rf $to/n8n-nodes-tarry && cp -r /opt/n8n-nodes-tarry $to && exec /docker-entrypoint.sh \"$@\"", "sh"]
