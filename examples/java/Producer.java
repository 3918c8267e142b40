// Publish the life of an invoice:
//   hooklane schema > event.avsc
//   mvn -q compile exec:java -Dexec.args="event.avsc BROKERS [TOPIC_PREFIX]"

import java.io.File;
import java.util.List;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.generic.GenericRecordBuilder;
import org.apache.avro.message.BinaryMessageEncoder;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteBufferSerializer;
import org.apache.kafka.common.serialization.StringSerializer;

public class Producer {
    public static void main(String[] args) throws Exception {
        Schema schema = new Schema.Parser().parse(new File(args[0]));
        Map<String, Object> settings =
                Map.of("bootstrap.servers", args[1], "acks", "all", "enable.idempotence", true);
        String topic = (args.length > 2 ? args[2] : "hooklane") + ".events";
        var encoder = new BinaryMessageEncoder<GenericRecord>(GenericData.get(), schema);

        try (var producer =
                new KafkaProducer<>(settings, new StringSerializer(), new ByteBufferSerializer())) {
            long version = 0;
            for (String status : List.of("created", "paid")) {
                version++;
                GenericRecord event = new GenericRecordBuilder(schema)
                        // An id that follows from the change makes it safe to publish again.
                        .set("id", "in_1001:" + version)
                        .set("customer_id", "acme")
                        .set("type", "invoice." + status)
                        .set("created", System.currentTimeMillis())
                        .set("object", """
                                {"id":"in_1001","status":"%s","amount":4200}""".formatted(status))
                        .set("object_id", "in_1001")
                        .set("object_version", version)
                        .build();
                // One key for one object keeps its events in order.
                String key = event.get("customer_id") + "/" + event.get("object_id");
                // The event is safe only once get() returns.
                producer.send(new ProducerRecord<>(topic, key, encoder.encode(event))).get();
                System.out.println(event.get("id"));
            }
        }
    }
}
