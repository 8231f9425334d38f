#!/bin/sh
# Makes a host of a new mount namespace: what is written to its system folders stays in memory. Then runs its sshd.
sshd=$1 program=$2 folder=$3 name=$4 pid_file=$5
[ "$(readlink /proc/self/ns/mnt)" != "$(readlink "/proc/$PPID/ns/mnt")" ] || exit 1
umask 022
mount -t tmpfs -o mode=755 tmpfs /run
cp "$pid_file" /run/postmaster.pid
for top in etc usr var; do
    mkdir -p "/run/layers/$top" "/run/layers/$top.work"
    mount -t overlay -o "lowerdir=/$top,upperdir=/run/layers/$top,workdir=/run/layers/$top.work" overlay "/$top"
done
mount -t tmpfs tmpfs /var/tmp

# An sshd that was only unpacked looks for its helpers where they would be installed.
[ "$sshd" = /usr/sbin/sshd ] || cp -R "${sshd%/sbin/sshd}/lib" /usr
ln -sf "$program" /usr/bin/waitscope
echo "127.0.0.1 localhost $name" >/etc/hosts
grep -q '^sshd:' /etc/passwd || echo 'sshd:x:64998:65534::/run/sshd:/usr/sbin/nologin' >>/etc/passwd
echo 'dba:x:64999:64999::/run/dba:/bin/sh' >>/etc/passwd
echo 'dba:x:64999:' >>/etc/group
echo 'dba:*:19000::::::' >>/etc/shadow
echo 'dba ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/dba
sed -i 's|:/root:|:/run/root:|' /etc/passwd
mkdir /run/sshd /run/root
install -d -o dba -m 700 /run/dba
cp "$folder/key.pub" /run/authorized_keys

echo 'sshd starts' >&2
exec "$sshd" -D -f /dev/null -E /run/sshd.log -h "$folder/$name" -o PidFile=none -o UsePAM=no \
    -o AuthorizedKeysFile=/run/authorized_keys -o PasswordAuthentication=no -o 'Subsystem=sftp internal-sftp'
