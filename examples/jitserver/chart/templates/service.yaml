apiVersion: v1
kind: Service
metadata:
  name: {{ include "jitserver.name" . | quote }}
  labels: {{- include "jitserver.labels" . | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  sessionAffinity: {{ .Values.service.sessionAffinity }}
  selector: {{- include "jitserver.selector" . | nindent 4 }}
  ports:
    - name: jitserver-port
      port: {{ .Values.service.port }}
      targetPort: 38400
