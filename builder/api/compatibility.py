from typing import Any

from drf_spectacular.utils import extend_schema, extend_schema_view
from rest_framework import serializers
from rest_framework.generics import ListAPIView

from runtime.document.compatibility.findings import findings_in
from runtime.document.problems import format_path
from runtime.store.models import Pipeline


class FindingSerializer(serializers.Serializer[Any]):
    tool = serializers.CharField()
    path = serializers.CharField(help_text="Within the tool.")
    clients = serializers.ListField(child=serializers.CharField())
    message = serializers.CharField()
    mendable = serializers.BooleanField(help_text="Whether portableSchemas avoids it.")


@extend_schema_view(get=extend_schema(operation_id="list_compatibility_findings"))
class FindingList(ListAPIView[Any]):
    """Every place in the draft's tools, as they are advertised, that a client is reported to refuse."""

    serializer_class = FindingSerializer

    def get_queryset(self) -> Any:
        document = Pipeline.objects.get(slug=self.kwargs["slug"]).document
        return [
            {
                "tool": document["tools"][index]["name"],
                "path": format_path(finding.path),
                "clients": finding.trait.clients,
                "message": finding.message,
                "mendable": finding.trait.is_mendable,
            }
            for index, finding in findings_in(document)
        ]
