apiVersion: v2
name: jitserver
description: A small chart for OpenJ9 JITServer that takes the same values as the upstream one.
version: 0.1.0
appVersion: 0.57.0
