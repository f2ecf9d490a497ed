# Only the inventory knows the master's address on every back end.
- name: Join the workers to the master
  hosts: all
  become: true
  gather_facts: false
  serial: 1
  vars:
    master: "{{ groups.control_plane | first }}"
  tasks:
    - name: Ask the master for this node
      ansible.builtin.command: /snap/bin/microk8s kubectl get node {{ inventory_hostname }} --ignore-not-found -o name
      delegate_to: "{{ master }}"
      register: node
      changed_when: false

    - name: Join it
      when: inventory_hostname != master and node.stdout == ""
      block:
        - name: Get an invitation
          ansible.builtin.command: /snap/bin/microk8s add-node --format short
          delegate_to: "{{ master }}"
          register: invitation
          no_log: true

        - name: Follow it
          ansible.builtin.command: /snap/bin/{{ invitation.stdout_lines | first }} --worker
          no_log: true
