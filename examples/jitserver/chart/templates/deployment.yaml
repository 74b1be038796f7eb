apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "jitserver.name" . | quote }}
  labels: {{- include "jitserver.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels: {{- include "jitserver.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "jitserver.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ include "jitserver.account" . | quote }}
      {{- with .Values.podSecurityContext }}
      securityContext: {{ toJson . }}
      {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{ toJson . }}
      {{- end }}
      {{- with .Values.nodeSelector }}
      nodeSelector: {{ toJson . }}
      {{- end }}
      {{- with .Values.tolerations }}
      tolerations: {{ toJson . }}
      {{- end }}
      {{- with .Values.affinity }}
      affinity: {{ toJson . }}
      {{- end }}
      containers:
        - name: jitserver
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [jitserver]
          ports:
            - containerPort: 38400
          readinessProbe:
            tcpSocket: { port: 38400 }
            periodSeconds: 5
          {{- with .Values.env }}
          env: {{ toJson . }}
          {{- end }}
          securityContext: {{ toJson .Values.securityContext }}
          resources: {{ toJson .Values.resources }}
