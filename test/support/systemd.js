import { fakeTool } from './restore.js';

/** A folder for PATH, whose `systemctl show` describes a unit like Debian's. */
export function fakeSystemd({ dataDir, environmentFile = '/nonexistent', user = '', args = '' }) {
  const lines = [
    `ExecStart={ path=/usr/bin/etcd ; argv[]=/usr/bin/etcd $DAEMON_ARGS${args} ; ignore_errors=no ; pid=0 }`,
    `Environment=DAEMON_ARGS= ETCD_NAME=m1 "ETCD_DATA_DIR=${dataDir}"`,
    `EnvironmentFiles=${environmentFile} (ignore_errors=yes)`,
    `User=${user}`,
    'Group=',
    'DynamicUser=no',
    'Id=etcd.service',
  ];
  return fakeTool('systemctl', `printf '%s\\n' '${lines.join("' '")}'`);
}
