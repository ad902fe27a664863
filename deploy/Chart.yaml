# This folder is the chart, so that it reads the one file of alert rules, in prometheus/.
apiVersion: v2
name: etcd-lifeboat
description: Runs `lifeboat agent`, which backs up etcd, keeps its journal, prunes and drills.
version: 0.1.0
appVersion: 0.1.0
