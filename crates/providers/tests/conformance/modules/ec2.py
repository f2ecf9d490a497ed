"""Looks at the EC2 that moto plays, and changes it, without OpenTofu. The endpoint comes from the environment."""

import json
import sys
from typing import Any

import boto3  # type: ignore[import-not-found,import-untyped,unused-ignore]

EC2 = boto3.client("ec2")


def instances() -> list[Any]:
    found = [one for group in EC2.describe_instances()["Reservations"] for one in group["Instances"]]
    return [one for one in found if one["State"]["Name"] != "terminated"]


def named(name: str) -> Any:
    ours = [one for one in instances() if any(tag["Key"] == "hullwright-cluster" for tag in one["Tags"])]
    (one,) = [one for one in ours if {"Key": "Name", "Value": name} in one["Tags"]]
    return one


def holdings() -> list[str]:
    groups = [group for group in EC2.describe_security_groups()["SecurityGroups"] if group["GroupName"] != "default"]
    return (
        [one["InstanceId"] for one in instances()]
        + [group["GroupId"] for group in groups]
        + [vpc["VpcId"] for vpc in EC2.describe_vpcs()["Vpcs"]]
        + [address["AllocationId"] for address in EC2.describe_addresses()["Addresses"]]
    )


def describe(name: str) -> Any:
    one = named(name)
    groups = EC2.describe_security_groups(GroupIds=[group["GroupId"] for group in one["SecurityGroups"]])
    rules = [
        f"{rule['IpProtocol']} {rule.get('FromPort', 'any') if rule['IpProtocol'] != '-1' else 'any'} {source['CidrIp']}"
        for group in groups["SecurityGroups"]
        for rule in group["IpPermissions"]
        for source in rule["IpRanges"]
    ]
    # After a restart moto shows a fresh address on the instance, where AWS keeps the attached one.
    lasting = EC2.describe_addresses()["Addresses"]
    attached = [address["PublicIp"] for address in lasting if address.get("InstanceId") == one["InstanceId"]]
    addresses = [one["PrivateIpAddress"], *attached]
    return {"state": one["State"]["Name"], "type": one["InstanceType"], "addresses": addresses, "open": sorted(rules)}


def add_foreign(name: str) -> None:
    tags = [{"ResourceType": "instance", "Tags": [{"Key": "Name", "Value": name}]}]
    EC2.run_instances(ImageId="ami-0000000000000000d", MinCount=1, MaxCount=1, TagSpecifications=tags)


def stop(name: str) -> None:
    EC2.stop_instances(InstanceIds=[named(name)["InstanceId"]])


def retag(key: str, value: str) -> None:
    EC2.create_tags(Resources=[one["InstanceId"] for one in instances()], Tags=[{"Key": key, "Value": value}])


VERBS: dict[str, Any] = {verb.__name__: verb for verb in (holdings, describe, add_foreign, stop, retag)}
print(json.dumps(VERBS[sys.argv[1]](*sys.argv[2:])))
